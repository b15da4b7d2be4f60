"""The HTTP binding: the runner plays the host of spec/http.md, with the simulated engine behind it."""
