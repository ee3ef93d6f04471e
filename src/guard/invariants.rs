//! Asserts what must hold for any shell text. The property test and `fuzz/` call this.

use serde_json::json;

use crate::guard::{self, Effect};

pub fn guard(text: &str) {
    let inspect = |command: &str| guard::inspect("Bash", &json!({ "command": command }), Default::default());
    // Any findings will do here, as long as nothing panics.
    inspect(text);
    let quoted = format!("echo '{}'", text.replace(['\'', '\0'], ""));
    assert_eq!(inspect(&quoted), [], "quoted text was taken for a command");
    let findings = inspect(&format!("rm -rf a\n{text}"));
    assert!(findings.iter().any(|finding| matches!(finding.effect, Effect::Destroys(_))), "later lines hid the first");
}
