"""A readable transcript of each recording, with a sequence diagram."""

import re

from bridgespec.recording import Recording
from bridgespec.reporting.github import markdown_text
from bridgespec.reporting.messages import ROLES, messages
from tests.generate import ROOT
from tests.generate.markdown import page, table

FOLDER = "fixtures/recordings"
#: The diagram shows the shape of the talk, and the table below it has the whole words.
DIAGRAM_TEXT = 44


def generate():
    recordings = map(Recording, sorted((ROOT / FOLDER).glob("*/*.jsonl")))
    return {f"{FOLDER}/transcripts/{recording.name}.md": transcript(recording) for recording in recordings}


def transcript(recording):
    header, fault = recording.header, recording.header.get("fault_line")
    told = [message for message in messages(recording) if not message.routine or message.record.at == fault]
    source = f"{recording.path.parent.name}/{recording.path.name}"
    facts = [f"- {key.capitalize()}: {markdown_text(header[key])}" for key in ("bridge", "engine", "recorded")]
    if fault:
        facts.append(f"- **Fault, at line {fault}:** {markdown_text(header['fault'])}")
    rows = [
        (f"**{fault}, the fault**" if record.at == fault else record.at, who, to, f"`{label}`", markdown_text(text))
        for who, to, label, text, record, _ in told
    ]
    return page(
        recording.name,
        f"A transcript of [{source}](../{source}), without acknowledgements, deltas and relayed notifications.\n"
        "The models were scripted: see [where the recordings come from](../README.md).",
        "\n".join(facts),
        "\n".join(["```mermaid", *diagram(told, fault), "```"]),
        table(["Line", "From", "To", "Message", "Text"], rows),
    )


def diagram(told, fault):
    names = dict.fromkeys(name for message in told for name in (message.who, message.to) if name)
    lanes = {name: name.replace(" ", "") for name in sorted(names, key=lambda name: ROLES.index(name.split()[0]))}
    yield "sequenceDiagram"
    yield from (f"  participant {lane} as {name}" for name, lane in lanes.items())
    for message in told:
        said = message.text if len(message.text) <= DIAGRAM_TEXT else f"{message.text[:DIAGRAM_TEXT]}..."
        label = f"{message.record.at}. {short(message.label)}"
        caption = "<br>".join(mermaid_text(part) for part in (label, said) if part)
        if not message.who:
            yield f"  Note over desktop,bridge: {caption}"
            continue
        arrow = f"  {lanes[message.who]}->>{lanes[message.to]}: {caption}"
        yield from ["  rect rgba(220, 40, 40, 0.2)", arrow, "  end"] if message.record.at == fault else [arrow]


def short(label):
    """With only the first of its fields."""
    return re.sub(r", .*", ")", label)


def mermaid_text(text):
    return re.sub(r"[#;<>&%`]", lambda found: f"#{ord(found[0])};", " ".join(text.split()))
