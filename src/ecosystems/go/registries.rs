//! Where Go's modules and their checksums come from.

use crate::ecosystems::description::Registries;

/// The database of checksums is named without a scheme, and its key may follow.
const SETTINGS: &str = r"go env GOPROXY; go env GOSUMDB | sed '/^off$/d; s|^|https://|'";

pub(super) const REGISTRIES: Registries = Registries { questions: &[SETTINGS], ..Registries::NONE };
