use swoscope_decoder::Address;
use swoscope_decoder::firmware::{Elf, RticApp, Svd};

use super::*;

const BASE: u32 = 0x0800_4000;
const TABLE_OFFSET: u32 = 0x200;
const CODE: u32 = BASE + 0x400;

/// An ELF with one section that holds a header, then the vector table, then the code. `functions`
/// are numbered by their address, and `vectors` point exceptions at them; the rest go to number 0.
fn elf(functions: &[(&str, u32)], vectors: &[(usize, u32)], statics: &[&str]) -> Vec<u8> {
    let address = |function: u32| (CODE + 8 * function) | 1;
    let mut table = [address(0); 60];
    table[0] = 0x2002_0000;
    table[1] = address(63);
    for &(exception, function) in vectors {
        table[exception] = address(function);
    }
    let words =
        |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let mut text = [vec![0xaa; TABLE_OFFSET as usize], words(&table)].concat();
    text.resize(0x600, 0xbe);

    let mut symbols = vec![0; 16];
    let mut strings = b"\0.text\0".to_vec();
    let functions = functions.iter().map(|&(name, function)| (name, address(function), 0x12));
    for (name, value, info) in
        functions.chain(statics.iter().map(|&name| (name, 0x2000_0000, 0x11)))
    {
        symbols.extend(words(&[strings.len() as u32, value, 2, info | 1 << 16]));
        strings.extend(name.bytes().chain([0]));
    }
    strings.resize(strings.len().next_multiple_of(4), 0);
    let text_at = 84;
    let symbols_at = 84 + text.len() as u32;
    let strings_at = symbols_at + symbols.len() as u32;
    let sections_at = strings_at + strings.len() as u32;
    let header =
        [0x464c_457f, 0x01_0101, 0, 0, 2 | 40 << 16, 1, address(63), 52, sections_at, 0x0500_0000];
    let sizes = [52 | 32 << 16, 1 | 40 << 16, 4 | 3 << 16];
    let segment = [1, text_at, BASE, BASE, 0x600, 0x600, 5, 4];
    let sections = [
        [0; 10],
        [1, 1, 6, BASE, text_at, 0x600, 0, 0, 4, 0],
        [0, 2, 0, 0, symbols_at, symbols.len() as u32, 3, 1, 4, 16],
        [0, 3, 0, 0, strings_at, strings.len() as u32, 0, 0, 1, 0],
    ];
    [
        words(&header),
        words(&sizes),
        words(&segment),
        text,
        symbols,
        strings,
        words(&sections.concat()),
    ]
    .concat()
}

fn read(bytes: &[u8]) -> Names {
    names_of(|firmware| firmware.elf = Some(Elf::parse(bytes).unwrap()))
}

fn c_firmware() -> Vec<u8> {
    let functions = [
        ("Default_Handler", 0),
        ("WWDG_IRQHandler", 0),
        ("SysTick_Handler", 1),
        ("TIM2_IRQHandler", 2),
        ("on_byte", 3),
    ];
    elf(&functions, &[(15, 1), (44, 2), (54, 3)], &[])
}

#[test]
fn c_handlers_are_named_through_a_table_that_has_no_name_itself() {
    let names = read(&c_firmware());
    assert_eq!(describe(&names), "SysTick_Handler@SysTick#15 TIM2_IRQHandler@TIM2#44 on_byte#54");
    assert!(names.is_foreign_code(Address(BASE - 2)) && !names.is_foreign_code(Address(CODE)));
    let image = Elf::parse(&c_firmware()).unwrap().image().to_vec();
    assert_eq!((image.len(), image[0].address, image[0].bytes.len()), (1, Address(BASE), 0x600));
}

#[test]
fn merged_handlers_are_told_apart_only_with_an_svd() {
    let bytes = elf(&[("DefaultHandler", 0), ("EXTI0", 1), ("EXTI1", 1)], &[(22, 1), (23, 1)], &[]);
    assert_eq!(describe(&read(&bytes)), "EXTI0 or EXTI1#22 EXTI0 or EXTI1#23");
    let svd = "<device><name>X</name><peripherals><peripheral><name>EXTI</name><baseAddress>0</baseAddress>
        <interrupt><name>EXTI0</name><value>6</value></interrupt>
        <interrupt><name>EXTI1</name><value>7</value></interrupt></peripheral></peripherals></device>";
    let names = names_of(|firmware| {
        firmware.elf = Elf::parse(&bytes).ok();
        firmware.svd = Some(Svd::parse(svd).unwrap());
    });
    assert_eq!(describe(&names), "EXTI0@EXTI0#22 EXTI1@EXTI1#23");
}

#[test]
fn the_elf_settles_which_gated_tasks_were_built() {
    let statics = [
        "_ZN2fw3app24__rtic_internal_log_EXEC17h0123456789abcdefE.0",
        "_ZN2fw3app35__rtic_internal_shared_resource_bus17h0123456789abcdefE",
    ];
    let bytes = elf(
        &[("DefaultHandler", 0), ("ADC", 1), ("SPI1", 2), ("SysTick", 3)],
        &[(34, 1), (51, 2), (15, 3)],
        &statics,
    );
    let alone = read(&bytes);
    assert_eq!(describe(&alone), "SysTick@SysTick#15 ADC@ADC#34 SPI1@SPI1#51 ~log");
    assert_eq!(
        (alone.rtic.map(|version| version as u8), alone.resources[0].name.as_str()),
        (Some(2), "bus")
    );

    let source = "#[rtic::app(dispatchers = [SPI1, SPI2])] mod app {
        #[cfg(a)] #[task(binds = ADC, priority = 3)] fn adc(_: C) {}
        #[cfg(b)] #[task(binds = TIM2)] fn absent(_: C) {}
        #[cfg(c)] #[task(priority = 2)] async fn also_absent(_: C) {}
        #[task(priority = 1)] async fn log(_: C) {} }";
    let names = names_of(|firmware| {
        firmware.elf = Elf::parse(&bytes).ok();
        firmware.app = Some(RticApp::parse(source, "", None));
    });
    assert_eq!(describe(&names), "adc:3@ADC#34 ~log:1@SPI1#51 SysTick@SysTick#15");
}

#[test]
fn a_stripped_or_foreign_elf_says_what_it_cannot_tell() {
    assert!(read(&elf(&[], &[], &[])).notes[0].contains("stripped"));
    let mut risc_v = c_firmware();
    risc_v[18] = 243;
    assert!(read(&risc_v).notes[0].contains("Riscv32, not for a Cortex-M"));
    assert!(Elf::parse(b":020000040800F2").is_err());
}

#[test]
fn a_damaged_elf_never_panics() {
    let whole = c_firmware();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut readable = 0;
    for _ in 0..3000 {
        let mut bytes = whole.clone();
        for _ in 0..rng.usize(1..6) {
            let at = if rng.bool() { rng.usize(..84) } else { rng.usize(1600..whole.len()) };
            bytes[at] = [0, 0xff, rng.u8(..)][rng.usize(..3)];
        }
        readable += u32::from(
            names_of(|firmware| firmware.elf = Elf::parse(&bytes).ok()) != Names::default(),
        );
    }
    assert!(readable > 1000);
}

#[test]
fn the_parts_of_a_c_struct_have_their_addresses_and_types_in_old_and_new_dwarf() {
    for bytes in [&include_bytes!("c/dwarf2.elf")[..], include_bytes!("c/dwarf5.elf")] {
        let names = read(bytes);
        let part = |name: &str| {
            let found = names.variables.iter().find(|variable| variable.name == name).unwrap();
            format!("{} {} {:?}", found.address.0 - 0x2000_0000, found.size, found.kind)
        };
        assert_eq!(part("motor.gain[1]"), "4 4 Float");
        assert_eq!(part("motor.trim"), "8 2 Signed");
        assert_eq!(part("motor.mode"), r#"10 1 Enum({0: "IDLE", 5: "RUN", 255: "FAULT"})"#);
        assert_eq!(part("motor.brake.on"), "11 1 Bool");
        assert_eq!(part("motor.grid[1][0]"), "20 4 Signed");
        let place = names.places.place(Address(0x0800_0100)).unwrap();
        assert_eq!((&*place.function, place.location.unwrap().line), ("Reset_Handler", 18));
    }
}

#[test]
fn types_that_contain_each_other_are_given_up() {
    const DEBUG_INFO: usize = 0x136;
    const STRUCT: u8 = 0x6c;
    const SIZE_ATTRIBUTE: usize = 0x2cb;
    let mut bytes = include_bytes!("c/dwarf5.elf").to_vec();
    // Each member of the struct becomes that struct, which loses its size and so gives no entry.
    for member in [0x7b, 0x87, 0x93, 0x9f, 0xab] {
        bytes[DEBUG_INFO + member] = STRUCT;
    }
    bytes[SIZE_ATTRIBUTE] = 0x0d;
    let names: Vec<_> =
        read(&bytes).variables.iter().map(|variable| variable.name.clone()).collect();
    assert_eq!(names, ["motor"], "only its symbol is left");
}
