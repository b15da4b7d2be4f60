from tests.bridges.bridge import Broken


class FinalIdAsReplyTo(Broken, rule="REPLY-2", cases="replay/glm-acceptance"):
    """Takes a finished message's id for a question's, and sends the message as a follow-up."""

    def snapshot(self, snapshot):
        self.seen.add(snapshot["final_message_id"] or "")

    def arguments(self, call, arguments):
        if isinstance(named := arguments.get("reply_to"), str) and named and named in self.seen:
            del arguments["reply_to"]
