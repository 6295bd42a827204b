"""Side-by-side measurements. docs/performance.md gives their method and the current figures."""
