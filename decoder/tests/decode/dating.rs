use swoscope_decoder::{Cycles, Dating, EventKind, Exception, Options, Prescaler, ProbeNote};

use crate::support::*;

#[test]
fn a_timestamp_dates_the_packets_before_it_and_adds_one() {
    check(">22 c0 1e >24 30 <24 =22 c0 90 04", ">22@31 >24@35 <24@564 =22@564");
}

#[test]
fn an_idle_timestamp_moves_the_clock() {
    check(">15 +10 c0 ff 88 7a <15 +5", ">15@10 Tick@2000010 <15@2000015");
}

#[test]
fn late_timestamps_give_ranges() {
    check(">22 +100 <22 ~50 =0 ~20 >23 +30", ">22@100 <22@100..150 =0@150..170 >23@200");
    check(">22 +100 <22 ~50 =0 ^20 >23 +30", ">22@100 <22@100..150 =0@100..170 >23@200");
}

#[test]
fn packets_after_the_last_timestamp_have_no_time() {
    check(">22 +100 <22 +10 =0", ">22@100 <22@110 =0@?");
}

#[test]
fn an_overflow_loses_events_but_not_time() {
    check(
        ">22 +100 <22 70 >23 +400 <23 +9",
        ">22@100 <22@100..500 Overflow[100..500] >23@500 <23@509",
    );
}

#[test]
fn a_gap_starts_before_a_late_timestamp() {
    check(">22 +100 <22 ~50 70 >23 +50", ">22@100 <22@100..150 Overflow[100..200] >23@200");
}

#[test]
fn a_packet_that_waited_is_no_older_than_two_timestamps_or_than_the_last_of_its_kind() {
    check(
        ">22 +100 <22 ^50 >23 ^50 <23 =0 ^50",
        ">22@100 <22@100..150 >23@100..200 <23@150..250 =0@200..250",
    );
}

fn at_byte_time(cycles: u64, words: &str) -> String {
    let mut options = Options::default();
    options.byte_time = Some(Cycles(cycles));
    describe(&decode_with(&stream(words), options).0)
}

#[test]
fn the_wire_s_speed_narrows_a_late_range() {
    // Its timestamp has three bytes, and one more was under way, at up to 106 cycles each.
    assert_eq!(at_byte_time(100, ">22 +100 <22 ~5000"), ">22@100 <22@4674..5100");
}

#[test]
fn a_speed_that_the_stream_contradicts_is_not_used() {
    let events = at_byte_time(1, ">22 +100 >23 ~20 <23 ~5000 =22 ~5000");
    assert!(events.ends_with("<23@120..5120 =22@5120..10120"), "{events}");
}

#[test]
fn a_counter_that_went_round_on_a_full_link_is_a_break() {
    let starved = |count| format!(">22 +9 <22 +9 =0 +9 >22 +9 {} ~90000", "01 41 ".repeat(count));
    assert!(at_byte_time(1000, &starved(1100)).contains("Starved"));
    assert!(!at_byte_time(40, &starved(1100)).contains("Starved"));
    // Without the speed, two late timestamps in a row show it.
    let is_break = |before: &str| {
        describe(&decode(&stream(&(before.to_owned() + &starved(1100))))).contains("Starved")
    };
    assert!(is_break("") && !is_break("01 41 ~100 01 41 ~160 "));
}

#[test]
fn a_probe_s_note_is_no_write_and_lets_exception_trace_start_anywhere() {
    let mut note = ProbeNote::default();
    note.exceptions_off = true;
    note.active = Some(Exception(22));
    let write = |word: u32| {
        format!("e3 {} +50 ", word.to_le_bytes().map(|byte| format!("{byte:02x}")).join(" "))
    };
    let runs = ">22 +900 <22 +100 =0 +8 ".repeat(40);
    let words =
        format!("{runs} >22 +900 {} <23 +5000 =0 +8 {runs} {}", write(note.word()), write(7));
    let kinds: Vec<_> = decode(&stream(&words)).into_iter().map(|event| event.kind).collect();
    assert_eq!(kinds[121], EventKind::Note(note));
    assert!(matches!(kinds[..], [.., EventKind::Stimulus { port: ProbeNote::PORT, value: 7, .. }]));
    assert_eq!(kinds.len(), 245, "nothing is left out, and there is no gap");
}

#[test]
fn no_timestamps_means_event_order() {
    check(">44 70 =0", ">44#1 Overflow[1..2] =0#3");
}

#[test]
fn a_stray_byte_does_not_make_a_stream_timed() {
    for count in [20, 2000] {
        let events = decode(&stream(&format!("20 {}", "01 41 ".repeat(count))));
        assert_eq!(events.len(), count);
        assert!(events.iter().all(|event| event.dating == Dating::Ordinal));
    }
}

#[test]
fn timestamps_may_begin_after_a_boot_log() {
    let events = decode(&stream(&("01 41 ".repeat(900) + &">15 +100 <15 +14 ".repeat(10))));
    assert_eq!(events[899].dating, Dating::Ordinal);
    assert!(describe(&events).ends_with(">15@1802 <15@1816"), "{}", describe(&events[900..]));
}

#[test]
fn the_prescaler_scales_the_delta() {
    let mut options = Options::default();
    options.prescaler = Prescaler::By16;
    assert_eq!(describe(&decode_with(&stream(">22 c0 0a <22 20"), options).0), ">22@161 <22@194");
}

#[test]
fn pages_extend_ports_until_a_sync() {
    check("09 41 28 09 42 sync 09 43 +5", "p1:41@5 p65:42@5 p1:43@5");
}

#[test]
fn the_packets_of_one_access_make_one_event() {
    check("47 aa b8 00 08 8f 05 00 00 00 +9", "w0:800b8aa/-/5@9");
    check("5e 10 20 9d 07 57 02 00 00 08 8d 01 +9", "w1:-/2010/7@9 w1:8000002/-/-@9 w0:-/-/1@9");
    check("55 01 55 42 9d 07 +9", "w1:-/-/-@9 w1:42/-/7@9");
}

#[test]
fn global_timestamps_and_reserved_packets_leave_the_clock_alone() {
    check(">22 +10 94 85 01 b4 80 80 80 01 0f 01 02 03 04 <22 +10 =0 +9", ">22@10 <22@20 =0@29");
}
