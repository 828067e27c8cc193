use super::*;

const RAM: u32 = 0x2000_0000;
const BLOCK: Address = Address(RAM + 0x400);
const TEXT: u32 = RAM + 0x600;
const STACK: u32 = RAM + 0x800;

struct Ram(Vec<u8>);

impl Ram {
    fn new() -> Self {
        Self(vec![0; 0x1000])
    }

    fn put(&mut self, address: u32, bytes: &[u8]) -> &mut Self {
        self.0[(address - RAM) as usize..][..bytes.len()].copy_from_slice(bytes);
        self
    }

    fn in_block(&mut self, offset: u32, word: u32) -> &mut Self {
        self.put(BLOCK.0 + offset, &word.to_le_bytes())
    }
}

impl Memory for Ram {
    fn bytes(&mut self, address: Address, len: u32) -> Option<Vec<u8>> {
        let start = address.0.checked_sub(RAM)? as usize;
        self.0.get(start..start + len as usize).map(<[u8]>::to_vec)
    }
}

fn kernel(symbols: &[(&str, u32)]) -> Option<Kernel> {
    let symbols: Vec<_> = symbols.iter().map(|&(name, at)| (name, Address(at), 80)).collect();
    Kernel::with_symbols(&symbols)
}

/// The bytes of a stack that are free, and its size.
type Stack = (u32, Option<u32>);

fn facts(kernel: &Kernel, ram: &mut Ram) -> (Option<String>, Option<i16>, Option<Stack>) {
    let thread = kernel.read_thread(BLOCK, ram).unwrap();
    let stack = kernel.read_stack(BLOCK, ram).map(|stack| (stack.free_bytes, stack.size_bytes));
    (thread.name, thread.priority, stack)
}

#[test]
fn each_kernel_is_told_by_its_symbols_and_no_other_for_it() {
    let found =
        |symbols| kernel(symbols).map(|kernel| (kernel.kind, kernel.switch_word.unwrap().0 - RAM));
    assert_eq!(found(&[("pxCurrentTCB", RAM + 4)]), Some((KernelKind::FreeRtos, 4)));
    assert_eq!(found(&[("_kernel", RAM), ("z_main_thread", 0)]), Some((KernelKind::Zephyr, 8)));
    let both_words = [("_tx_thread_current_ptr", RAM), ("_tx_thread_execute_ptr", RAM + 4)];
    assert_eq!(found(&both_words), Some((KernelKind::ThreadX, 4)));
    assert_eq!(found(&[("osRtxInfo", RAM)]), Some((KernelKind::Rtx, 20)));
    assert_eq!(found(&[("_kernel", RAM)]), None);
    assert_eq!(found(&[("os_tsk", RAM), ("my_pxCurrentTCB", RAM)]), None);
    assert_eq!(found(&[("osRtxInfo", RAM), ("pxCurrentTCB", RAM)]), None);
}

#[test]
fn a_freertos_thread_is_read() {
    let kernel = kernel(&[("pxCurrentTCB", RAM), ("xIdleTaskHandle", RAM + 4)]).unwrap();
    let mut ram = Ram::new();
    ram.in_block(16, BLOCK.0).in_block(44, 3).in_block(48, STACK).put(BLOCK.0 + 52, b"net\0old");
    assert_eq!(facts(&kernel, &mut ram), (Some("net".into()), Some(3), None));
    ram.put(STACK, &[0xa5; 602]);
    assert_eq!(facts(&kernel, &mut ram).2, Some((600, None)));

    assert!(!kernel.read_thread(BLOCK, &mut ram).unwrap().is_idle);
    ram.put(RAM + 4, &BLOCK.0.to_le_bytes());
    assert!(kernel.read_thread(BLOCK, &mut ram).unwrap().is_idle);
}

#[test]
fn a_threadx_thread_is_read() {
    let kernel = kernel(&[("_tx_thread_execute_ptr", RAM)]).unwrap();
    let mut ram = Ram::new();
    ram.in_block(0, 0x5448_5244).in_block(12, STACK).in_block(20, 1024);
    ram.in_block(40, TEXT).in_block(44, 16).put(TEXT, b"usb host").put(STACK, &[0xef; 256]);
    assert_eq!(
        facts(&kernel, &mut ram),
        (Some("usb host".into()), Some(16), Some((256, Some(1024))))
    );
    assert!(kernel.threads[0].is_idle && kernel.threads[0].handle == Address(0));
}

#[test]
fn an_rtx_thread_is_read_with_its_base_priority_and_past_its_guard_word() {
    let kernel = kernel(&[("osRtxInfo", RAM)]).unwrap();
    let mut ram = Ram::new();
    ram.in_block(0, 0x02f1).in_block(4, TEXT).put(BLOCK.0 + 32, &[40, 24]).put(TEXT, b"app_main");
    ram.in_block(48, STACK).in_block(52, 512).put(STACK, &[0xcc; 100]).put(STACK, &[0xa5, 0x2e]);
    assert_eq!(
        facts(&kernel, &mut ram),
        (Some("app_main".into()), Some(24), Some((96, Some(512))))
    );
}

#[test]
fn a_zephyr_thread_is_named_by_its_symbol_unless_debug_info_has_its_name() {
    let symbols = [("_kernel", RAM), ("z_main_thread", TEXT), ("_k_thread_obj_blink", BLOCK.0)];
    let mut ram = Ram::new();
    ram.put(BLOCK.0 + 14, &[0xfe]).put(BLOCK.0 + 104, b"LED");
    assert_eq!(facts(&kernel(&symbols).unwrap(), &mut ram), (Some("blink".into()), Some(-2), None));

    let mut firmware = Declarations::default();
    firmware.symbols.extend(symbols.map(|(name, at)| (name.into(), (Address(at), 4))));
    let name = ("name".into(), Member { offset: 104, size: 32 });
    firmware.types.members.insert(zephyr::CONTROL_BLOCK, [name].into());
    assert_eq!(facts(&firmware.kernels()[0], &mut ram).0.as_deref(), Some("LED"));
}

#[test]
fn no_name_is_made_of_memory_that_is_no_control_block() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut ram = Ram(std::iter::repeat_with(|| rng.u8(b'a'..=b'z')).take(0x1000).collect());
    for symbol in ["pxCurrentTCB", "_tx_thread_execute_ptr", "osRtxInfo"] {
        let kernel = kernel(&[(symbol, RAM)]).unwrap();
        for handle in [0, RAM + 1, BLOCK.0, RAM + 0xffc, 0x4000_0000, u32::MAX - 3].map(Address) {
            assert_eq!(kernel.read_thread(handle, &mut ram), None);
            assert_eq!(kernel.read_stack(handle, &mut ram), None);
        }
    }
    let threadx = kernel(&[("_tx_thread_execute_ptr", RAM)]).unwrap();
    ram.in_block(0, 0x5448_5244).put(TEXT, b"\x1b[2J");
    for name_at in [0, 0x4000_0000, TEXT] {
        assert_eq!(threadx.read_thread(BLOCK, ram.in_block(40, name_at)).unwrap().name, None);
    }
}

/// What each sensor of a thread says, when the member at its offset gets its value.
fn news(kernel: &Kernel, stores: &[(u32, u32)]) -> Vec<Option<ThreadNews>> {
    let sensors = kernel.sensors_of(BLOCK);
    let read = |&(offset, value): &(u32, u32)| {
        let sensor = sensors.iter().find(|sensor| sensor.address.0 == BLOCK.0 + offset)?;
        let Meaning::Thread(BLOCK, field) = sensor.meaning else { panic!("{sensor:?}") };
        field.read(value, sensor.size)
    };
    stores.iter().map(read).collect()
}

#[test]
fn each_kernel_s_members_tell_of_blocks_wakes_and_priorities() {
    use ThreadNews::*;
    let object = Some(WaitsFor(Address(STACK)));
    let ready = Some(Ready { priority: None });

    let symbols =
        [("pxCurrentTCB", RAM), ("pxReadyTasksLists", TEXT), ("xPendingReadyList", RAM + 8)];
    let freertos = kernel(&symbols).unwrap();
    let stores = [(20, 0), (20, TEXT + 60), (20, TEXT + 80), (40, STACK), (40, RAM + 8), (44, 3)];
    let at_three = Some(Ready { priority: Some(3) });
    assert_eq!(
        news(&freertos, &stores),
        [None, at_three, Some(Blocked), object, Some(Released), Some(Priority(3))]
    );

    let zephyr = kernel(&[("_kernel", RAM), ("z_main_thread", 0)]).unwrap();
    let stores = [(13, 0x80), (13, 0x02), (8, STACK), (14, 0xfe)];
    assert_eq!(news(&zephyr, &stores), [ready, Some(Blocked), object, Some(Priority(-2))]);

    let threadx = kernel(&[("_tx_thread_execute_ptr", RAM)]).unwrap();
    let stores = [(48, 0), (48, 13), (108, STACK), (44, 5)];
    assert_eq!(news(&threadx, &stores), [ready, Some(Blocked), object, Some(Priority(5))]);

    let rtx = kernel(&[("osRtxInfo", RAM)]).unwrap();
    let stores = [(1, 1), (1, 2), (1, 0x53), (32, 40)];
    assert_eq!(news(&rtx, &stores), [ready, None, Some(Blocked), Some(Priority(40))]);
}
