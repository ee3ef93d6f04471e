//! No secret reaches a commit, a ref, a log or a page, in any mode.
