//! Fills in a message whose numbers the firmware left to the host.

/// A field is never made wider.
const MAX_WIDTH: usize = 64;

/// One line, with its end. The level is 1 for a warning and 2 for an error.
pub(super) fn line(format: &[u8], level: u32, arguments: &[u32]) -> String {
    let format = String::from_utf8_lossy(format);
    let mut rest = format.trim_end();
    let mut line = String::from(match level & 3 {
        1 => "warning: ",
        2 => "error: ",
        _ => "",
    });
    // Text that the firmware has filled in itself comes with no numbers, and stays as it is.
    let mut numbers = arguments.iter().copied();
    while let Some((before, after)) = rest.split_once('%').filter(|_| !arguments.is_empty()) {
        line += before;
        let is_option = |c: char| c.is_ascii_digit() || "-+#.lhz".contains(c);
        let mut tail = after.trim_start_matches(is_option).chars();
        let options = &after[..after.len() - tail.as_str().len()];
        let conversion = tail.next();
        rest = tail.as_str();
        let field = match conversion {
            Some('%') => Some("%".into()),
            _ => numbers.next().zip(conversion).and_then(|(number, kind)| converted(number, kind)),
        };
        match field {
            Some(field) => line += &padded(&field, options),
            None => line += &format!("%{}", &after[..after.len() - rest.len()]),
        }
    }
    line + rest + "\n"
}

fn converted(number: u32, conversion: char) -> Option<String> {
    Some(match conversion {
        'd' | 'i' => number.cast_signed().to_string(),
        'u' => number.to_string(),
        'x' => format!("{number:x}"),
        'X' => format!("{number:X}"),
        'c' => char::from(number as u8).into(),
        // Of a string, only its address was sent.
        'p' | 's' => format!("{number:#010x}"),
        _ => return None,
    })
}

fn padded(field: &str, options: &str) -> String {
    let digits = options.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty());
    let width = digits.and_then(|digits| digits.parse().ok()).unwrap_or(0).min(MAX_WIDTH);
    match (options.chars().next(), field.strip_prefix('-')) {
        (Some('-'), _) => format!("{field:<width$}"),
        (Some('0' | '.'), Some(size)) => format!("-{size:0>0$}", width.saturating_sub(1)),
        (Some('0' | '.'), None) => format!("{field:0>width$}"),
        _ => format!("{field:>width$}"),
    }
}

#[cfg(test)]
mod tests {
    use super::line;

    #[test]
    fn numbers_are_filled_in_and_the_rest_stays_as_it_is() {
        let numbers = [-5i32 as u32, 0xbeef, 7, 65];
        assert_eq!(line(b"%04d %lX|%-3u|%c 100%%", 0, &numbers), "-005 BEEF|7  |A 100%\n");
        assert_eq!(line(b"%f and %d and %", 2, &[1]), "error: %f and %d and %\n");
        assert_eq!(line(b"50%% done\r\n", 1, &[]), "warning: 50%% done\n");
    }
}
