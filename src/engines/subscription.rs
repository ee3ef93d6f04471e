//! Reads what claude and codex tell of the user's subscription.

use std::path::Path;

use jiff::Timestamp;
use serde_json::Value;

use super::fields::{entries, json_in, text};
use super::logins;
use super::records::CodexTail;
use crate::config::EngineOptions;
use crate::formats::plain_text::clip;
use crate::model::engine::EngineKind;
use crate::model::quota::{Overage, Reading, Window};

const MOST_WINDOWS: usize = 8;
const LONGEST_NAME: usize = 40;
/// claude's other windows count only some models.
const CLAUDE_GENERAL_WINDOWS: [&str; 2] = ["5h", "7d"];

/// Tells whether the engine reports windows when it is logged in to a subscription.
pub fn is_reported(engine: EngineKind, options: &EngineOptions) -> bool {
    match engine {
        EngineKind::Codex => true,
        EngineKind::Claude => !options.plain_output,
        EngineKind::Named(_) => options.argv.iter().any(|word| word.contains("claude-agent-acp")),
        _ => false,
    }
}

/// Returns text that differs from one login to another. It may hold a key, so only a digest of it may be kept.
pub fn login(engine: EngineKind) -> String {
    let (variables, file, fields): (&[&str], _, &[&str]) = match engine {
        EngineKind::Claude | EngineKind::Named(_) => (
            &["CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
            logins::claude_state(),
            &["/oauthAccount/accountUuid", "/oauthAccount/organizationUuid"],
        ),
        EngineKind::Codex => {
            (&["CODEX_HOME", "CODEX_API_KEY"], logins::of(engine).map(|login| login.tokens), &["/tokens/account_id"])
        }
        _ => return String::new(),
    };
    let stored = file.map(|file| json_in(&file)).unwrap_or_default();
    let ids = fields.iter().map(|field| stored.pointer(field).map_or("", text).to_owned());
    let values = variables.iter().map(|name| std::env::var(name).unwrap_or_default());
    ids.chain(values).collect::<Vec<_>>().join("\n")
}

fn window(name: String, used_percent: Option<f64>, reset: &Value) -> Option<Window> {
    // Without the rounding, 0.57 would be 56.99999999999999 percent.
    let used_percent = (used_percent?.clamp(0.0, 100.0) * 100.0).round() / 100.0;
    Some(Window { name, used_percent, resets_at: instant(reset)? })
}

fn instant(unix_seconds: &Value) -> Option<Timestamp> {
    Timestamp::from_second(unix_seconds.as_f64()? as i64).ok()
}

fn last_reset_of_spent<'a>(windows: impl Iterator<Item = &'a Window>) -> Option<Timestamp> {
    windows.filter(|window| window.is_spent()).map(|window| window.resets_at).max()
}

/// Reads the `rate_limit_info` of an event.
pub(super) fn of_claude(info: &Value) -> Reading {
    let read = |kind: &str, figures: &Value| {
        let name = kind.replace("five_hour", "5h").replace("seven_day", "7d").replace('_', " ");
        let used_percent = figures["utilization"].as_f64().map(|share| share * 100.0);
        window(clip(&name, LONGEST_NAME).into_owned(), used_percent, &figures["resetsAt"]).filter(|_| kind != "overage")
    };
    let all = entries(&info["unifiedWindows"]).take(MOST_WINDOWS);
    let mut windows: Vec<Window> = all.filter_map(|(kind, figures)| read(kind, figures)).collect();
    // `unifiedWindows` is not documented. The fields that are tell of one window, and only near its end.
    let nearest = info["rateLimitType"].as_str().and_then(|kind| read(kind, info));
    windows.extend(nearest.filter(|nearest| windows.iter().all(|window| window.name != nearest.name)));

    let overage = if info["isUsingOverage"] == true || info["overageInUse"] == true {
        let is_refused_by_a_window = info["status"] == "rejected" && info["rateLimitType"] != "overage";
        let stated = instant(&info["resetsAt"]).filter(|_| is_refused_by_a_window);
        Some(stated.max(last_reset_of_spent(windows.iter())).map_or(Overage::Always, Overage::Until))
    } else if text(&info["overageStatus"]).starts_with("allowed") {
        let general = windows.iter().filter(|window| CLAUDE_GENERAL_WINDOWS.contains(&window.name.as_str()));
        last_reset_of_spent(general).map(Overage::Until)
    } else {
        None
    };
    Reading { windows, overage }
}

/// Reads the `rate_limits` of a line in a session file. codex draws on credits once a window is spent, and does not say so.
fn of_codex(limits: &Value) -> Reading {
    // A limit with another id is that of a single model, which need not be the one in use.
    if limits["limit_id"].as_str().is_some_and(|id| id != "codex") {
        return Reading::default();
    }
    let read = |slot: &str| {
        let figures = &limits[slot];
        let name = figures["window_minutes"].as_u64().map_or(slot.to_owned(), length_in_words);
        window(name, figures["used_percent"].as_f64(), &figures["resets_at"])
    };
    let windows: Vec<Window> = ["primary", "secondary"].into_iter().filter_map(read).collect();
    let overage = last_reset_of_spent(windows.iter()).filter(|_| limits["credits"]["has_credits"] == true);
    Reading { windows, overage: overage.map(Overage::Until) }
}

/// Five hours have been stated as 299 minutes.
fn length_in_words(minutes: u64) -> String {
    match minutes.saturating_add(1) / 60 {
        0 => format!("{minutes}m"),
        hours if hours.is_multiple_of(24) => format!("{}d", hours / 24),
        hours => format!("{hours}h"),
    }
}

/// Follows the readings of one call, for an engine that leaves them out of its events.
#[derive(Clone)]
pub struct RecordedReadings {
    /// A conversation that is continued has older readings too.
    since: Timestamp,
    tail: CodexTail,
}

impl RecordedReadings {
    /// It must be made before the call starts.
    pub fn of(engine: EngineKind) -> Option<Self> {
        // The engine stamps its lines by the real clock.
        (engine == EngineKind::Codex).then(|| Self { since: Timestamp::now(), tail: CodexTail::default() })
    }

    /// Returns the readings that are new in the engine's `records`. It reads files, so it may be slow.
    pub fn take(&mut self, records: &Path, conversation: &str) -> Vec<Reading> {
        let lines = self.tail.new_lines(records, conversation, "\"rate_limits\"");
        let is_of_this_call =
            |line: &&Value| text(&line["timestamp"]).parse().is_ok_and(|at: Timestamp| at >= self.since);
        let lines = lines.iter().filter(|line| line["payload"]["type"] == "token_count").filter(is_of_this_call);
        lines.map(|line| of_codex(&line["payload"]["rate_limits"])).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn until(second: i64) -> Option<Overage> {
        Some(Overage::Until(Timestamp::from_second(second).unwrap()))
    }

    fn figures(reading: &Reading) -> Vec<(&str, f64)> {
        reading.windows.iter().map(|window| (window.name.as_str(), window.used_percent)).collect()
    }

    #[test]
    fn claudes_windows_come_from_either_of_its_fields() {
        let reading = of_claude(&json!({"rateLimitType": "seven_day_opus", "utilization": 0.9, "resetsAt": 70,
            "unifiedWindows": {"five_hour": {"utilization": 0.57, "resetsAt": 50}, "seven_day": {"utilization": 1.02, "resetsAt": 70},
                "overage": {"utilization": 0.9, "resetsAt": 900}, "odd": {"utilization": "much"}}}));
        assert_eq!(figures(&reading), [("5h", 57.0), ("7d", 100.0), ("7d opus", 90.0)]);
        assert_eq!(of_claude(&Value::Null), Reading::default());
    }

    #[test]
    fn claude_is_billed_when_it_says_so_or_a_window_is_spent_and_extra_usage_is_on() {
        let spent = |kind: &str| json!({kind: {"utilization": 1, "resetsAt": 70}});
        for (info, expected) in [
            (json!({"status": "rejected", "isUsingOverage": true, "resetsAt": 50}), until(50)),
            (
                json!({"status": "rejected", "isUsingOverage": true, "resetsAt": 50, "unifiedWindows": spent("seven_day")}),
                until(70),
            ),
            (json!({"status": "allowed", "overageInUse": true, "unifiedWindows": spent("seven_day_opus")}), until(70)),
            (
                json!({"status": "allowed", "overageInUse": true, "rateLimitType": "overage", "resetsAt": 900}),
                Some(Overage::Always),
            ),
            (json!({"status": "allowed", "overageStatus": "allowed", "unifiedWindows": spent("five_hour")}), until(70)),
            (json!({"status": "allowed", "overageStatus": "allowed", "unifiedWindows": spent("seven_day_opus")}), None),
            (json!({"status": "allowed", "overageStatus": "allowed", "resetsAt": 50}), None),
            (json!({"status": "rejected", "overageStatus": "rejected", "unifiedWindows": spent("five_hour")}), None),
        ] {
            assert_eq!(of_claude(&info).overage, expected, "{info}");
        }
    }

    #[test]
    fn codexs_windows_are_named_by_their_length_and_only_credits_are_billed() {
        let mut limits =
            json!({"primary": {"used_percent": 100.0, "window_minutes": 10_079, "resets_at": 70}, "secondary": null});
        assert_eq!((figures(&of_codex(&limits)), of_codex(&limits).overage), (vec![("7d", 100.0)], None));
        limits["credits"] = json!({"has_credits": true});
        assert_eq!(of_codex(&limits).overage, until(70));
        limits["limit_id"] = "codex_other".into();
        assert_eq!(of_codex(&limits), Reading::default());
        assert_eq!([15, 299, 300, 43_200].map(length_in_words), ["15m", "5h", "5h", "30d"]);
    }

    #[test]
    fn each_whole_reading_of_the_call_and_its_sub_agents_is_taken_once() {
        let home = tempfile::tempdir().unwrap();
        let day = home.path().join("sessions/2030/01/01");
        std::fs::create_dir_all(&day).unwrap();
        let start = |session: &str| format!("{}\n", json!({"payload": {"session_id": session}}));
        let line = |year: u32, used: u32| {
            let limits = json!({"primary": {"used_percent": used, "window_minutes": 300, "resets_at": 70}});
            json!({"timestamp": format!("{year}-01-01T00:00:00Z"), "payload": {"type": "token_count", "rate_limits": limits}})
        };
        let mut readings = RecordedReadings::of(EngineKind::Codex).unwrap();
        let mut take =
            || -> Vec<f64> { readings.take(home.path(), "ours").iter().map(|it| it.windows[0].used_percent).collect() };

        let own = format!("{}{}\n{}\n{}", start("ours"), line(2001, 1), line(9000, 2), line(9000, 3));
        std::fs::write(day.join("a-ours.jsonl"), &own).unwrap();
        std::fs::write(day.join("b-other.jsonl"), format!("{}{}\n", start("other"), line(9000, 4))).unwrap();
        std::fs::write(day.join("c-helper.jsonl"), "{").unwrap();
        assert_eq!(take(), [2.0]);
        std::fs::write(day.join("a-ours.jsonl"), own + "\n").unwrap();
        std::fs::write(day.join("c-helper.jsonl"), format!("{}{}\n", start("ours"), line(9000, 5))).unwrap();
        assert_eq!(take(), [3.0, 5.0]);
        assert!(take().is_empty());
    }
}
