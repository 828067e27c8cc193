//! Reads a point or a range on a trace's clock, in any spelling that we print.

use super::parse::{ParseError, Time, parse_time};

/// What we put before a time or between two.
const OPENINGS: [&str; 8] = ["from ", "at least ", "at most ", "at ", "by ", "after ", "≥", "≤"];
const JOINTS: [&str; 5] = [" to ", "..", "–", "—", "-"];

/// `50.946 000 ms`, `1,234 cy`, `event 12`, or `1.5 ms · 144,000 cy`.
pub(crate) fn parse_instant(text: &str) -> Result<Time, ParseError> {
    let text = text.rsplit('·').next().unwrap_or_default().trim().to_lowercase();
    let text = OPENINGS.iter().find_map(|opening| text.strip_prefix(opening)).unwrap_or(&text);
    let text = text.strip_prefix("event ").map_or(text.into(), |number| format!("{number}cy"));
    let text = text.replace("events", "cy").replace("event", "cy");
    let (whole, rest) = text.trim().split_at(
        text.trim().find(|c: char| c != ',' && !c.is_ascii_digit()).unwrap_or(text.trim().len()),
    );
    let rest = match rest.strip_prefix('.') {
        Some(_) => rest.replace(char::is_whitespace, ""),
        None => rest.into(),
    };
    // We group only cycles and seconds. In 1,500 ms the comma may be meant as a point.
    let unit = rest.trim_start_matches(|c: char| !c.is_alphabetic());
    let is_grouped = whole.split(',').skip(1).all(|group| group.len() == 3)
        && (unit == "s" || unit.starts_with("cy"));
    if whole.contains(',') && !is_grouped {
        return Err(ParseError::Comma);
    }
    parse_time(&(whole.replace(',', "") + &rest))
}

/// One time, or two. A bare number is of cycles, as in JSON, unless the other has a unit.
pub(crate) fn parse_place(text: &str) -> Result<(Time, Option<Time>), ParseError> {
    let in_unit = |text: &str, unit: &str| {
        let is_bare = !text.contains(char::is_alphabetic);
        parse_instant(&format!("{}{}", text.trim(), if is_bare { unit } else { "" }))
    };
    let Some((from, to)) = JOINTS.iter().find_map(|joint| text.split_once(joint)) else {
        return Ok((in_unit(text, "cy")?, None));
    };
    let unit = to.trim().trim_start_matches(|c: char| !c.is_alphabetic());
    let unit = if unit.is_empty() { "cy" } else { unit };
    Ok((in_unit(from, unit)?, Some(in_unit(to, unit)?)))
}

#[cfg(test)]
mod tests {
    use swoscope_decoder::{Cycles, Hz};

    use super::*;
    use crate::base::units::{Scale, nanoseconds};

    #[test]
    fn every_time_that_we_print_reads_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let clock = Hz(rng.u64(1_000_000..1_000_000_000));
            let bits = rng.u32(1..38);
            let time = Cycles(rng.u64(..1 << bits));
            let read = |text: &str| parse_place(text).unwrap().0.in_cycles(Some(clock), true);
            for scale in [Scale::Seconds(clock), Scale::Cycles, Scale::Events] {
                let text = scale.instant(time);
                for text in [
                    format!("by {text}"),
                    text.replace('\u{202f}', " "),
                    scale.exact_length(time),
                    text,
                ] {
                    assert_eq!(read(&text), Some(time), "{text} at {clock}");
                }
            }
        }
        assert_eq!(parse_instant(&nanoseconds(9_655_000_000, 100_000)), parse_instant("9655ms"));
    }

    #[test]
    fn a_range_has_two_ends_and_a_doubtful_comma_is_refused() {
        let range = parse_place("1.5ms to 2 ms");
        for text in ["1.5-2ms", "from 1.500 000 ms to 2.000 000 ms", "1500us..2ms", "1.5 ms – 2 ms"]
        {
            assert_eq!(parse_place(text), range, "{text}");
        }
        assert_eq!(parse_place("1,000"), Ok((Time::Cycles(Cycles(1000)), None)));
        assert_eq!(["1,500 ms", "1,5 s"].map(parse_instant), [Err(ParseError::Comma); 2]);
        assert_eq!(["5", "1 5ms", "soon"].map(parse_instant), [Err(ParseError::Time); 3]);
    }
}
