//! Finds the instant at which a limit message says that the limit resets.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use regex::Captures;

use super::pattern;

/// A clock time this recently past means "now", not "tomorrow".
const JUST_PASSED: SignedDuration = SignedDuration::from_mins(5);
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

pub fn find(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let lower = message.to_ascii_lowercase();
    if let Some(found) = pattern!(r#"(?:reached\||"resets_?at": ?)([0-9]{10})"#).captures(&lower) {
        return Timestamp::from_second(found[1].parse().ok()?).ok();
    }
    if let Some(found) = pattern!(r#""(?:retry-after|resets_in_seconds)": ?"?([0-9.]+)"#).captures(&lower) {
        return after_seconds(now, found[1].parse().ok()?);
    }
    // Z.ai's error 1308 gives Beijing time without saying so.
    let zone = if lower.contains("\"1308\"")
        && let Ok(beijing) = TimeZone::get("Asia/Shanghai")
    {
        beijing
    } else {
        now.time_zone().clone()
    };
    let introduction = pattern!(r"(?:resets?|try again|retry|regain access|requested)(?: (?:at|on|in|after))? ");
    introduction.find_iter(&lower).find_map(|found| {
        let rest = &lower[found.end()..];
        calendar_time(rest, now, &zone).or_else(|| after_seconds(now, duration_in_seconds(rest)?))
    })
}

/// Returns the instant that many seconds from now. The seconds are rounded up, so that a retry is never early.
pub fn after_seconds(now: &ZonedDateTime, seconds: f64) -> Option<Timestamp> {
    now.timestamp().checked_add(SignedDuration::try_from_secs_f64(seconds.ceil()).ok()?).ok()
}

/// Reads a duration such as `1h5m` or `about 2 days and 3 hours` at the start of `text`.
fn duration_in_seconds(mut text: &str) -> Option<f64> {
    let mut total = None;
    while let Some(found) = pattern!(r"^(?:[~, ]|and |about )*([0-9]+(?:\.[0-9]+)?) ?([a-z]+)").captures(text) {
        let unit = match &found[2] {
            "ms" | "milliseconds" => 0.001,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
            "d" | "day" | "days" => 86_400.0,
            "w" | "week" | "weeks" => 604_800.0,
            _ => break,
        };
        let amount: f64 = found[1].parse().ok()?;
        total = Some(total.unwrap_or(0.0) + amount * unit);
        text = &text[found[0].len()..];
    }
    total
}

/// Reads a date, a clock time or both at the start of `text`. A time that names no zone is in `local`.
fn calendar_time(text: &str, now: &ZonedDateTime, local: &TimeZone) -> Option<Timestamp> {
    let found = pattern!(
        r"(?x) ^(?:(?<weekday>mon|tue|wed|thu|fri|sat|sun|tomorrow|today)[a-z]*,?\ )?
        (?: (?<iso>[0-9]{4}-[0-9]{2}-[0-9]{2})
          | (?<month>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?\ (?<day>[0-9]{1,2})(?:st|nd|rd|th)?
            (?:,?\ (?<year>[0-9]{4}))? )?
        (?: [,\ t]*(?:at\ )?(?<hour>[0-9]{1,2})(?::(?<minute>[0-9]{2})(?::(?<second>[0-9]{2})(?:\.[0-9]+)?)?)?
            (?:\ ?(?<half>[ap])\.?m\.?)? )?
        (?: \ ?\((?<zone>[a-z][a-z0-9_/+-]*)\) | \ ?(?<utc>utc|gmt|z(?-u:\b))?(?<offset>[+-][0-9]{1,2}(?::?[0-9]{2})?)? )"
    )
    .captures(text)?;
    let has_date = found.name("iso").is_some() || found.name("month").is_some();
    // A bare number is not a clock time, since it may open a duration.
    let has_time = found.name("minute").is_some() || found.name("half").is_some();
    if !has_date && !has_time {
        return None;
    }
    let time = if has_time { clock_time(&found)? } else { Time::midnight() };
    let zone = stated_zone(&found, local)?;
    let today = now.with_time_zone(zone.clone()).date();
    // In the hour that a change of clocks repeats, the later instant is the safe one.
    let instant = |date: Date| zone.to_ambiguous_timestamp(DateTime::from_parts(date, time)).later().ok();

    if let Some(iso) = found.name("iso") {
        return instant(iso.as_str().parse().ok()?);
    }
    if let Some(month) = found.name("month") {
        let month = MONTHS.iter().position(|name| *name == month.as_str())? as i8 + 1;
        let day = number(&found, "day")?;
        // A date without a year is in whichever year puts it nearest to now.
        let years = match number(&found, "year") {
            Some(year) => year..=year,
            None => today.year() - 1..=today.year() + 1,
        };
        let dates = years.filter_map(|year| Date::new(year, month, day).ok());
        return dates.filter_map(instant).min_by_key(|at| at.duration_since(now.timestamp()).abs());
    }
    // Without a date, the time means its next occurrence. The search runs from yesterday to a week from today.
    let weekday = found.name("weekday").map(|day| day.as_str());
    let days = std::iter::successors(today.yesterday().ok(), |date| date.tomorrow().ok()).take(9);
    let candidates = days.filter(|date| fits_weekday(*date, weekday, today));
    candidates.filter_map(instant).find(|at| now.timestamp().duration_since(*at) <= JUST_PASSED)
}

fn fits_weekday(date: Date, weekday: Option<&str>, today: Date) -> bool {
    match weekday {
        None | Some("today") => true,
        Some("tomorrow") => date > today,
        Some(name) => WEEKDAYS[date.weekday().to_monday_zero_offset() as usize] == name,
    }
}

fn number<T: std::str::FromStr>(found: &Captures<'_>, name: &str) -> Option<T> {
    found.name(name)?.as_str().parse().ok()
}

fn clock_time(found: &Captures<'_>) -> Option<Time> {
    let hour: i8 = number(found, "hour")?;
    let hour = match found.name("half").map(|half| half.as_str()) {
        Some("a") => hour % 12,
        Some(_) => hour % 12 + 12,
        None => hour,
    };
    Time::new(hour, number(found, "minute").unwrap_or(0), number(found, "second").unwrap_or(0), 0).ok()
}

fn stated_zone(found: &Captures<'_>, local: &TimeZone) -> Option<TimeZone> {
    if let Some(name) = found.name("zone") {
        return TimeZone::get(name.as_str()).ok();
    }
    let Some(offset) = found.name("offset") else {
        return Some(if found.name("utc").is_some() { TimeZone::UTC } else { local.clone() });
    };
    let digits: i32 = offset.as_str().replace(':', "").parse().ok()?;
    // An offset is either hours and minutes, as in `+05:30`, or only hours, as in `+05`.
    let minutes = if offset.len() > 3 { digits / 100 * 60 + digits % 100 } else { digits * 60 };
    Some(TimeZone::fixed(Offset::from_seconds(minutes * 60).ok()?))
}

#[cfg(test)]
mod tests {
    use super::find;

    #[test]
    fn reads_wordings_beyond_the_recorded_ones() {
        let now = "2026-12-30T23:58:00+01:00[Europe/Berlin]".parse().unwrap();
        for (message, expected) in [
            ("resets Jan 2, 9am", "2027-01-02T08:00:00Z"),
            ("resets Monday 9am (Asia/Calcutta)", "2027-01-04T03:30:00Z"),
            ("resets 11:55pm", "2026-12-30T22:55:00Z"),
            ("resets at 04:30", "2026-12-31T03:30:00Z"),
            ("try again at 2027-01-01T10:00:00+05:30", "2027-01-01T04:30:00Z"),
            ("try again in 1h5m10s", "2026-12-31T00:03:10Z"),
        ] {
            assert_eq!(find(message, &now), expected.parse().ok(), "{message}");
        }
    }
}
