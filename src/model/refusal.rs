//! How hosts that the sandbox has refused are named, wherever that is.

/// Names the hosts, each as `sandbox.hosts` would list it, with the line that would allow them.
pub fn in_words(hosts: &[String]) -> String {
    let them = if hosts.len() == 1 { "it" } else { "them" };
    let list = Vec::from_iter(hosts.iter().map(|host| format!("\"{host}\""))).join(", ");
    format!(
        r#"the sandbox refused {}; to allow {them}, add to the config: "sandbox": {{"hosts": [{list}]}}"#,
        hosts.join(", ")
    )
}
