"""Holding frames to the schema that the installed Codex generates."""

import json
from functools import cache

import jsonschema_rs

#: The schema does not tie a response to its method. Most are named after their parameters; these are not.
_IRREGULAR = {
    "account/rateLimits/read": "v2/GetAccountRateLimitsResponse",
    "account/usage/read": "v2/GetAccountTokenUsageResponse",
    "configRequirements/read": "v2/ConfigRequirementsReadResponse",
}


class Protocol:
    def __init__(self, folder):
        bundle = json.loads((folder / "codex_app_server_protocol.schemas.json").read_bytes())
        self._definitions = bundle["definitions"]
        self._methods = {
            variant["properties"]["method"]["enum"][0]: (f"{kind}/oneOf/{number}", variant["properties"].get("params"))
            for kind in ("ClientRequest", "ClientNotification", "ServerRequest", "ServerNotification")
            for number, variant in enumerate(self._definitions[kind]["oneOf"])
        }
        self._validator = cache(self._compile)

    def faults(self, records, source):
        """What is wrong with each frame that `source` sent. The answer to a method that Codex lacks is not judged."""
        asked = {}
        for record in records:
            if (frame := record.frame) is None:
                continue
            if "method" in frame and "id" in frame:
                asked[record.source, record.to, repr(frame["id"])] = frame["method"]
            if record.source == source:
                method = frame.get("method") or asked.get((record.to, record.source, repr(frame.get("id"))))
                for fault in self._faults_of(frame, method):
                    yield f"line {record.at}, {method}: {fault}"

    def _faults_of(self, frame, method):
        if "error" in frame:
            name, value = "JSONRPCError", frame
        elif method not in self._methods:
            return ["no such method"] if "method" in frame or method is None else []
        elif "method" in frame:
            name, value = self._methods[method][0], frame
        else:
            name, value = _IRREGULAR.get(method) or self._response_of(method), frame.get("result")
        return [f"{error.instance_path}: {error.message[:300]}" for error in self._validator(name).iter_errors(value)]

    def _response_of(self, method):
        return self._methods[method][1]["$ref"].removeprefix("#/definitions/").replace("Params", "Response")

    def _compile(self, name):
        return jsonschema_rs.Draft7Validator({"$ref": f"#/definitions/{name}", "definitions": self._definitions})
