use std::io::Write;
use std::net::TcpListener;

use swoscope_decoder::TransportLoss;

use super::*;
use crate::recording::Record;
use crate::source::Message;
use crate::source::backlog::MAX_BACKLOG_BYTES;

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

/// Starts a capture whose decoder takes nothing until `go` has been dropped, and returns its records' sizes.
fn stalled(
    source: Source,
    go: crossbeam_channel::Receiver<()>,
) -> std::thread::JoinHandle<Vec<Result<usize, TransportLoss>>> {
    std::thread::spawn(move || {
        let (control, commands) = Control::new();
        let mut records = Vec::new();
        let decode = |messages: crossbeam_channel::Receiver<Message>| {
            go.recv().unwrap_err();
            for message in messages {
                let Message::Entry((entry, _)) = message else { continue };
                records.push(if let Record::Loss(loss) = entry.record {
                    Err(loss)
                } else {
                    Ok(entry.record.bytes().len())
                });
            }
            Ok(())
        };
        // A serial port that goes away is an error.
        let _ = live::run_stages(&Live::new(source), &control, commands, |_| Ok(()), decode);
        records
    })
}

#[test]
fn a_flood_over_tcp_is_held_back_and_none_of_it_is_lost() {
    const FLOOD_BYTES: usize = 4 * MAX_BACKLOG_BYTES;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (go, stall) = crossbeam_channel::bounded(0);
    let capture = stalled(Source::Tcp(listener.local_addr().unwrap().to_string()), stall);
    let (mut client, _) = listener.accept().unwrap();
    client.set_write_timeout(Some(Duration::from_millis(300))).unwrap();
    let mut rest = &vec![0; FLOOD_BYTES][..];
    while let Ok(len @ 1..) = client.write(rest) {
        rest = &rest[len..];
    }
    assert!(rest.len() > FLOOD_BYTES / 2, "it took all but {}", rest.len());

    drop(go);
    client.set_write_timeout(None).unwrap();
    client.write_all(rest).unwrap();
    drop(client);
    assert_eq!(capture.join().unwrap().into_iter().sum::<Result<usize, _>>(), Ok(FLOOD_BYTES));
}

#[cfg(unix)]
#[test]
fn a_wire_is_never_held_back_and_what_finds_no_room_is_one_loss() {
    use serialport::SerialPort;
    let (mut master, slave) = serialport::TTYPort::pair().unwrap();
    master.set_timeout(Duration::from_secs(60)).unwrap();
    let (go, stall) = crossbeam_channel::bounded(0);
    let capture = stalled(Source::Serial(slave.name().unwrap(), Baud(12_000_000)), stall);
    for _ in 0..(MAX_BACKLOG_BYTES + (4 << 20)) / 1024 {
        master.write_all(&[0; 1024]).unwrap();
    }
    drop((master, go));
    let (kept, losses): (Vec<_>, Vec<_>) =
        capture.join().unwrap().into_iter().partition(Result::is_ok);
    assert_eq!(losses, [Err(TransportLoss::HostBehind)]);
    assert!(kept.into_iter().flatten().sum::<usize>().abs_diff(MAX_BACKLOG_BYTES) < 1 << 20);
}
