//! Where the artefacts of Maven and Gradle come from.

use crate::ecosystems::description::{ProxyVariable, Registries};

/// The plan of an empty build lists the repositories, with the user's mirrors in their place.
const PLAN: &str = r"echo '<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId>
    <version>1</version></project>' >pom.xml && mvn --batch-mode --offline -X validate | grep 'Repositories ('";
const GRADLE_CACHE: &str = r#"cd "${GRADLE_USER_HOME:-$HOME/.gradle}/caches/modules-2" &&
    grep -ahoE 'https?://[A-Za-z0-9.:-]+/' metadata-*/resource-at-url.bin | sort -u"#;
const WRAPPER: (&str, &str) = (r"(?:maven|gradle)-wrapper\.properties", r"(?m)^\w+Url *=.*");
/// Every JVM reads this variable. Maven 3.9 and 4 heed the JVM's proxy only with the last two options.
const JVM_PROXY: ProxyVariable = ProxyVariable {
    name: "JAVA_TOOL_OPTIONS",
    value: "-Dhttp.proxyHost={host} -Dhttp.proxyPort={port} -Dhttps.proxyHost={host} -Dhttps.proxyPort={port} \
            -Daether.connector.http.useSystemProperties=true -Daether.transport.apache.useSystemProperties=true",
    is_appended: true,
};

pub(super) const MAVEN: Registries = Registries {
    questions: &[PLAN],
    in_files: &[(r"pom\.xml", r"(?s)<(?:r|pluginR)epositories>.*?</(?:r|pluginR)epositories>"), WRAPPER],
    proxy_variables: &[JVM_PROXY],
};

pub(super) const GRADLE: Registries = Registries {
    questions: &[GRADLE_CACHE],
    in_files: &[(r".*\.gradle(?:\.kts)?", r"\bmaven *(?:\{[^}]*|\([^)]*)")],
    ..Registries::NONE
};
