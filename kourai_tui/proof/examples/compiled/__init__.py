"""Examples for Go and Rust, where the old code and the new share one build."""
