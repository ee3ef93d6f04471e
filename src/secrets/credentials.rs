//! Takes the credentials out of a tool's config file, and keeps the rest, such as the address of a mirror.

use super::variables::names_a_credential;
use crate::formats::pattern;

/// It reads the lines of git, npm, Yarn, pip, uv, Cargo, Bundler and Gradle, and the XML of Maven and NuGet.
pub fn removed(config: &str) -> String {
    let secret_element = pattern!(
        r#"(?isx-u) <servers>(?u:.)*?</servers> | <apikeys>(?u:.)*?</apikeys>
          | <packageSourceCredentials>(?u:.)*?</packageSourceCredentials>
          | <[\w.-]*(?:password|passphrase|token|secret)> (?u:.)*? </[\w.-]*(?:password|passphrase|token|secret)>
          | <add\s(?u:[^>])*?key="[\w.]*password"(?u:[^>])*/>"#
    );
    let config = secret_element.replace_all(config, "");
    let is_secret_variable = |line: &str| line.split_once(": ").is_some_and(|(name, _)| names_a_credential(name));
    let secret_key = pattern!(
        r#"(?i)^\s*[^\s=#;\[]*?(?:extraheader|_auth|authident|token|passw(?:or)?d|smtppass|secret|api[-_.]?key)["']?\s*[=:]"#
    );
    // A credential helper can be a script that prints the password.
    let helper = pattern!(r#"(?i)^\s*helper\s*=\s*"?!"#);
    let login_in_address = pattern!(r"(?i)(https?://)[^/\s]+@");
    let kept = config
        .split_inclusive('\n')
        .filter(|line| !secret_key.is_match(line) && !helper.is_match(line) && !is_secret_variable(line));
    kept.map(|line| login_in_address.replace_all(line, "$1")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_and_settings_stay() {
        for (before, after) in [
            ("[http \"https://a.test/\"]\n\textraheader = AUTHORIZATION: basic eA==\n", "[http \"https://a.test/\"]\n"),
            ("[url \"https://me:pw@a.test/\"]\n\tinsteadOf = x\n", "[url \"https://a.test/\"]\n\tinsteadOf = x\n"),
            ("\turl = ssh://git@a.test/x\n\temail = me@a.test\n", "\turl = ssh://git@a.test/x\n\temail = me@a.test\n"),
            ("\thelper = \"!f() { echo password=pw; }; f\"\n", ""),
            ("registry=https://a.test/\r\n//a.test/:_authToken=t\r\n_auth = x\n", "registry=https://a.test/\r\n"),
            ("@scope:registry=https://a.test/@scope\n", "@scope:registry=https://a.test/@scope\n"),
            ("npmAuthToken: t\nnodeLinker: pnp", "nodeLinker: pnp"),
            ("[registry]\ntoken = \"t\"\n[build]\njobs = 2\n", "[registry]\n[build]\njobs = 2\n"),
            ("BUNDLE_GEMS__A__TEST: \"me:pw\"\nBUNDLE_BUILD__PG: x\n", "BUNDLE_BUILD__PG: x\n"),
            ("<a><servers>\n<server><id>x</id></server>\n</servers><mirrors/></a>", "<a><mirrors/></a>"),
            ("<proxy><host>a</host><password>\npw</password></proxy>", "<proxy><host>a</host></proxy>"),
            ("<a><packageSourceCredentials>\r\n<x/></packageSourceCredentials><b/></a>", "<a><b/></a>"),
            ("<add key=\"http_proxy.password\" value=\"pw\" /><add key=\"a\" />", "<add key=\"a\" />"),
        ] {
            assert_eq!(removed(before), after);
        }
    }
}
