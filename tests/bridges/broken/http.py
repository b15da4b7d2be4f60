"""Servers that break the HTTP binding itself."""

from tests.bridges.bridge import Broken


class _Server(Broken):
    def main(self, argv):
        from bridgespec_broker.http import app, guards, remote_host

        self.patch(app, guards, remote_host)
        return super().main(argv)


class PollFailsOnEvents(_Server, rule="HTTP-1", cases="http/lost-answers/polls/glm"):
    """A poll that finds an event to deliver is answered with 500."""

    def patch(self, app, guards, remote_host):
        fetch = remote_host.RemoteHost.fetch

        async def failing(host, after, seconds):
            commands = await fetch(host, after, seconds)
            if any(b'"type":"deliver"' in command for command in commands):
                raise app.HTTPException(500, "The event could not be written.")
            return commands

        remote_host.RemoteHost.fetch = failing


class ForgetsSentCommands(_Server, rule="HTTP-2", cases="http/lost-answers/polls/glm"):
    def patch(self, app, guards, remote_host):
        fetch = remote_host.RemoteHost.fetch

        async def once(host, after, seconds):
            commands = await fetch(host, after, seconds)
            await fetch(host, host.issued, 0)
            return commands

        remote_host.RemoteHost.fetch = once


class ActsOnRepeatedPosts(_Server, rule="HTTP-3", cases="http/lost-answers/posts/glm"):
    def patch(self, app, guards, remote_host):
        app._REMEMBERED_POSTS = 0


class PollsNeedNoToken(_Server, rule="HTTP-4", cases="http/token/glm"):
    def patch(self, app, guards, remote_host):
        check = guards.Gate.__call__

        async def lax(gate, scope, receive, send):
            await (gate._app(scope, receive, send) if scope["method"] == "GET" else check(gate, scope, receive, send))

        guards.Gate.__call__ = lax
