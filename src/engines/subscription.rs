//! Reads what claude and codex tell of the user's subscription.
