from tests.bridges.bridge import Fair


class Crlf(Fair):
    def line(self, pipe, line):
        super().line(pipe, line + b"\r" if pipe.startswith("to") else line)
