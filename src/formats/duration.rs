//! Durations such as `8h`, `1h30m` and `1d`.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

const LONGEST: Duration = Duration::from_secs(3650 * 86_400);

pub fn parse(text: &str) -> Result<Duration, String> {
    let span: Option<Span> = text.trim().to_lowercase().parse().ok();
    let signed = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    let duration = signed.and_then(|signed| Duration::try_from(signed).ok());
    duration
        .filter(|duration| !duration.is_zero() && *duration <= LONGEST)
        .ok_or_else(|| format!("`{text}` is not a duration above zero; write it like 90s, 45m, 8h, 1h30m or 1d"))
}

/// The two largest units, as in `1h 05m`.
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
        let seconds = |text| parse(text).map(|duration| duration.as_secs()).ok();
        assert_eq!(["90s", "1h30m", "1d", "8H", "2 hours"].map(seconds), [90, 5400, 86_400, 28_800, 7200].map(Some));
        assert_eq!(["", "8", "-1h", "0s", "soon", "1y"].map(seconds), [None; 6]);
    }
}
