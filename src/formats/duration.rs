//! Reads and writes durations such as `8h`, `1h30m` and `1d`.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

const LONGEST: Duration = Duration::from_secs(3650 * 86_400);

pub fn parse(text: &str) -> Result<Duration, String> {
    match parse_any_length(text) {
        Some(duration) if !duration.is_zero() && duration <= LONGEST => Ok(duration),
        _ => Err(format!("`{text}` is not a duration above zero; write it like 90s, 45m, 8h, 1h30m or 1d")),
    }
}

fn parse_any_length(text: &str) -> Option<Duration> {
    let span: Span = text.trim().to_lowercase().parse().ok()?;
    let signed = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    Duration::try_from(signed).ok()
}

/// Writes the two largest units, as in `1h 05m`.
pub fn words(duration: Duration) -> String {
    match duration.as_secs() {
        0..10 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds @ 3600..172_800 => format!("{}h {:02}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d {}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

pub fn seconds_in_words(seconds: f64) -> String {
    words(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn reads_the_documented_forms_and_refuses_others() {
        for (text, seconds) in [("90s", 90), ("1h30m", 5400), ("1d", 86_400), ("8H", 28_800), ("2 hours", 7200)] {
            assert_eq!(parse(text).unwrap().as_secs(), seconds, "{text}");
        }
        for text in ["", "8", "-1h", "0s", "soon", "1y"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
