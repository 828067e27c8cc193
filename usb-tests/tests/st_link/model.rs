//! The model's own strictness, without which the other tests would prove little.

use std::thread;
use std::time::Duration;

use nusb::transfer::{Bulk, Out, TransferError};
use swoscope_capture::Baud;
use swoscope_capture::stand_in::Nucleo;
use swoscope_decoder::{Address, Decoder, Framing, Options};
use swoscope_usb_tests::Bench;

use crate::boards::{self, Board};
use crate::driver::Driver;
use crate::outcome::count_ticks;

const CPUID: Address = Address(0xe000_ed00);
const UNMAPPED: Address = Address(0x6000_0000);
const COMMAND_ENDPOINT: u8 = 0x01;
/// Several times what the firmware takes to fill the probe's buffer.
const FILLING_TIME: Duration = Duration::from_millis(200);

/// Attaches, and keeps the bus clocked in sleep. Under reset the core cannot be asleep.
fn attach_awake(board: &Board) -> Driver {
    let (dbgmcu_cr, sleep_and_pin_bits) = match board.nucleo {
        Nucleo::F411re => (Address(0xe004_2004), 0x27),
        Nucleo::U575zi => (Address(0xe004_4004), 0x36),
        Nucleo::H743zi => panic!("its DBGMCU is not on the core's port"),
    };
    let mut driver = Driver::attach();
    driver.hold_reset(true);
    driver.write(dbgmcu_cr, sleep_and_pin_bits).unwrap();
    driver.hold_reset(false);
    driver
}

/// Has the chip trace exceptions at `baud`, and reads the probe once, too late.
fn late_read(board: &Board, baud: Baud) -> Vec<u8> {
    let _bench = Bench::new(board.nucleo);
    let mut driver = attach_awake(board);
    driver.start_swo(board.clock, baud);
    let divisor = u32::try_from(board.clock.0).unwrap() / baud.0;
    let settings = [
        ("DEMCR", 0xe000_edfc, 1 << 24),
        ("TPIU_ACPR", 0xe004_0010, divisor - 1),
        ("TPIU_SPPR", 0xe004_00f0, 2),
        ("TPIU_FFCR", 0xe004_0304, 0x100),
        ("ITM_LAR", 0xe000_0fb0, 0xc5ac_ce55),
        ("ITM_TCR", 0xe000_0e80, 0x1_000f),
        ("DWT_CTRL", 0xe000_1000, 0x1_0401),
    ];
    for (name, address, value) in settings {
        driver.write(Address(address), value).expect(name);
    }
    thread::sleep(FILLING_TIME);
    driver.read_swo()
}

fn ticks_in(bytes: &[u8]) -> usize {
    let mut options = Options::default();
    options.framing = Some(Framing::Plain);
    count_ticks(Decoder::new(options).feed(bytes))
}

/// Sends a command, padded to its full length, without a driver.
fn send(command: &[u8]) -> Result<(), TransferError> {
    let device = nusb::list_devices().unwrap().next().unwrap().open().unwrap();
    let interface = device.claim_interface(0).unwrap();
    let mut endpoint = interface.endpoint::<Bulk, Out>(COMMAND_ENDPOINT).unwrap();
    let mut packet = command.to_vec();
    packet.resize(16, 0);
    endpoint.submit(packet.into());
    endpoint.wait_next_complete(Duration::ZERO).unwrap().status
}

test_on!(a_fault_stands_until_abort_is_written: v2_1_f411, v3_u575);
fn a_fault_stands_until_abort_is_written(board: Board) {
    let bench = Bench::new(board.nucleo);
    let mut driver = attach_awake(&board);
    let cpuid = driver.read(CPUID).unwrap();
    for address in [UNMAPPED, CPUID, CPUID] {
        let error = format!("{:?}", driver.read(address).unwrap_err());
        assert!(error.contains("SwdApFault"), "{error}");
    }
    driver.write_abort();
    assert_eq!(driver.read(CPUID).unwrap(), cpuid);
    assert_eq!(bench.target.bus_faults(), 1);
}

test_on!(a_new_memory_interface_makes_an_access_six_commands: v2_1_f411, v3_u575);
fn a_new_memory_interface_makes_an_access_six_commands(board: Board) {
    let bench = Bench::new(board.nucleo);
    let mut driver = attach_awake(&board);
    let before = bench.tally();
    driver.read(CPUID).unwrap();
    assert_eq!((bench.tally() - before).commands(), 6);
}

test_on!(the_buffer_holds_half_of_what_the_driver_asks_for: v2_1_f411, v3_u575);
fn the_buffer_holds_half_of_what_the_driver_asks_for(board: Board) {
    assert_eq!(late_read(&board, Baud(2_000_000)).len(), 2048);
}

#[test]
fn a_v3_garbles_a_rate_that_it_does_not_have() {
    let ticks_at = |baud| ticks_in(&late_read(&boards::v3_u575(), baud));
    assert!(ticks_at(Baud(8_000_000)) > 10);
    assert!(ticks_at(Baud(20_000_000)) < 3);
}

test_on!(a_wrong_command_is_an_error: v2_1_f411, v3_u575);
fn a_wrong_command_is_an_error(board: Board) {
    let set_speed_of_the_other_generation: &[u8] = match board.nucleo {
        Nucleo::F411re => &[0xf2, 0x61, 0, 0, 0xe8, 0x03],
        Nucleo::U575zi | Nucleo::H743zi => &[0xf2, 0x43, 1],
    };
    let commands: [(&[u8], _); 4] = [
        (&[0xf2, 0xee], "unknown command"),
        (set_speed_of_the_other_generation, "unknown command"),
        (&[0xf2, 0x07, 0, 0, 0, 0x20, 4], "not entered SWD mode"),
        (&[0xf2, 0x30, 0xa3], "bootloader"),
    ];
    let bench = Bench::new(board.nucleo);
    for (command, why) in commands {
        assert_eq!(send(command), Err(TransferError::Stall));
        let violations = bench.take_violations();
        assert!(matches!(&violations[..], [only] if only.contains(why)), "{violations:?}");
    }
}

#[test]
#[should_panic(expected = "the ST-LINK was misused")]
fn a_wrong_command_fails_the_test_even_if_its_error_is_ignored() {
    let _bench = Bench::new(Nucleo::F411re);
    let _ = send(&[0xf2, 0xee]);
}
