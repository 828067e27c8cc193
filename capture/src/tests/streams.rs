use std::io::Write;
use std::net::TcpListener;

use super::*;

/// 500 runs of SysTick.
fn ticks() -> Vec<u8> {
    [0x0e, 15, 0x10, 0xc0, 99, 0x0e, 15, 0x20, 0xc0, 13].repeat(500)
}

#[test]
fn a_tcp_server_is_read_until_it_closes() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let source = Source::Tcp(listener.local_addr().unwrap().to_string());
    let capture = Capture::start(Live::new(source.clone()));
    let (mut client, _) = listener.accept().unwrap();
    for part in ticks().chunks(333) {
        client.write_all(part).unwrap();
    }
    drop((client, listener));
    assert_eq!(Outcome::of(capture).ok().ticks_at_the_end(), 500);

    let refusal =
        |source| Outcome::of(Capture::start(Live::new(source))).error.unwrap().to_string();
    assert!(refusal(source).contains("nothing listens there"));
    assert!(refusal(Source::Tcp("no-port".into())).contains("HOST:PORT"));
}

#[test]
fn a_silent_server_is_reported_and_can_be_left() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let capture =
        Capture::start(Live::new(Source::Tcp(listener.local_addr().unwrap().to_string())));
    let control = capture.control();
    let outcome = Outcome::of(capture.inspect(|update| {
        if matches!(update, Update::Link(status) if status.diagnosis.is_some()) {
            control.stop();
        }
    }));
    assert_eq!(outcome.ok().diagnoses(), [Diagnosis::Silent]);
}

#[cfg(unix)]
#[test]
fn a_serial_port_is_read_until_it_goes_away() {
    use serialport::SerialPort;
    let (master, slave) = serialport::TTYPort::pair().unwrap();
    let capture = Capture::start(Live::new(Source::Serial(slave.name().unwrap(), Baud(2_000_000))));
    let mut master = Some(master);
    let outcome = Outcome::of(capture.inspect(|update| match update {
        Update::Setup(_) => master.as_mut().unwrap().write_all(&ticks()).unwrap(),
        Update::Batch(batch) if batch.counts.bytes == 5000 => master = None,
        _ => {}
    }));
    assert_eq!(outcome.ticks_at_the_end(), 500);
    assert!(matches!(outcome.error, Some(Error::Disconnected { .. })), "{:?}", outcome.error);

    let missing =
        Outcome::of(Capture::start(Live::new(Source::Serial("/no/such/port".into(), Baud(9600)))));
    assert!(missing.error.unwrap().to_string().contains("no such file"));
}
