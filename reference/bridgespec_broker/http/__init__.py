"""The HTTP binding: a server whose clients, the hosts, run the threads. See spec/http.md."""
