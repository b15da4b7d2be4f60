"use strict";
// Text from the report only ever becomes text nodes: nothing here parses markup.
const byId = (id) => document.getElementById(id);
const { report, roles, words, isolation } = JSON.parse(byId("data").textContent);
const diagrams = byId("diagrams").textContent.split("\n");
const ORDER = Object.keys(report.totals.cases);
const rules = new Map(report.rules.map((rule) => [rule.id, rule]));
const worstFirst = (a, b) => ORDER.indexOf(a.verdict) - ORDER.indexOf(b.verdict);
let chosenRule = null;

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

const badge = (verdict, text = words[verdict], tag = "span") => make(tag, `badge ${verdict}`, text);
const facts = (pairs) =>
  make("dl", "", ...pairs.filter(([, value]) => value).flatMap(([name, value]) => [make("dt", "", name), make("dd", "", value)]));

function whenFirstOpened(details, fill) {
  details.addEventListener("toggle", fill, { once: true });
  return details;
}

function drawNotices() {
  const notice = (name, text) => text && byId("notices").append(make("p", "", make("b", "", `${name} `), text));
  notice("Cut short", report.no_verdict !== report.reason && report.no_verdict);
  notice("Next step", report.advice);
  for (const entry of report.stale) notice("Stale baseline entry", `${entry.rule} ${entry.case ?? ""}: ${entry.cause}`);
}

function drawMatrix() {
  const counted = Object.entries(report.totals.rules).filter(([, count]) => count);
  byId("legend").append(
    ...counted.map(([verdict, count]) => badge(verdict, `${count} ${words[verdict]}`)),
    make("span", "faint", " Square is MUST; round is SHOULD or MAY. Choose a rule to see its cases."),
  );
  for (const [profile, ofProfile] of Map.groupBy(report.rules, (rule) => rule.profile)) {
    const families = Map.groupBy(ofProfile, (rule) => rule.family);
    let heading = Object.assign(make("th", "", profile), { rowSpan: families.size });
    for (const [family, ofFamily] of families) {
      byId("matrix").append(make("tr", "", heading, make("th", "faint", family), make("td", "", ...ofFamily.map(ruleButton))));
      heading = null;
    }
  }
}

function ruleButton(rule) {
  const button = badge(rule.verdict, rule.id, "button");
  button.classList.toggle("optional", rule.level !== "MUST");
  button.title = `${rule.level}, ${words[rule.verdict]}: ${rule.text}`;
  button.onclick = () => {
    chosenRule = chosenRule === rule ? null : rule;
    for (const other of byId("matrix").querySelectorAll("button")) other.ariaPressed = other === button && !!chosenRule;
    byId("rule").replaceChildren(...(chosenRule ? [ruleLine(rule, rule.verdict), facts([["because", rule.reason]])] : []));
    applyFilters();
    byId("filters").scrollIntoView({ block: "nearest" });
  };
  return button;
}

function ruleLine(rule, verdict) {
  const sentence = rule.text.split("`").map((part, index) => (index % 2 ? make("code", "", part) : part));
  return make("p", "", badge(verdict), make("b", "", ` ${rule.id} (${rule.level}) `), ...sentence);
}

function caseRow(result, index) {
  const broken = [...new Set(result.findings.toSorted(worstFirst).map((finding) => finding.rule))];
  const aside = broken.join(", ") || result.reason;
  const summary = make("summary", "", badge(result.verdict), make("code", "", result.id), result.title);
  summary.append(make("span", "faint", aside && ` (${aside})`));
  const element = whenFirstOpened(make("details", "case", summary), () => drawCase(element, result, diagrams[index]));
  const said = result.findings.flatMap((finding) => [finding.expected, finding.actual]);
  const text = [result.id, result.title, result.reason, ...result.rules, ...broken, ...said].join(" ").toLowerCase();
  return { result, element, text };
}

async function drawCase(element, result, packed) {
  const findings = result.findings.toSorted(worstFirst);
  const body = make("div", "", ...[...Map.groupBy(findings, (finding) => finding.rule).values()].map(findingsOfRule));
  const block = (text) => text && make("pre", "", text);
  body.append(
    facts([
      ["not checked", result.reason],
      ["notes", block(result.notes.join("\n"))],
      ["stderr", block(result.stderr)],
      ["alone", isolation[result.isolation]],
      ["rerun", result.rerun && make("code", "", result.rerun)],
    ]),
  );
  element.append(body);
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const { rows, partial } = await new Response(stream).json();
  if (!rows.length) return;
  const messages = rows.map(([at, who, to, label, text, routine, frame, form]) => ({
    ...{ at, who, to, label, text, routine, frame, form },
    finding: findings.find((finding) => finding.at === at),
  }));
  const everything = Object.assign(make("input"), { type: "checkbox" });
  const diagram = make("div", "diagram");
  const hint = ` Choose a message to see its frame.${partial ? " Later frames are left out." : ""}`;
  body.append(make("label", "", everything, ` Show all ${messages.length} frames.`), make("span", "faint", hint), diagram);
  everything.onchange = () =>
    drawDiagram(diagram, messages.filter((message) => everything.checked || !message.routine || message.finding));
  everything.onchange();
}

function findingsOfRule([first, ...others]) {
  const more = others.length > 0 && make("details", "", make("summary", "faint", `${others.length} more`), ...others.map(evidence));
  return make("div", `finding ${first.verdict}`, ruleLine(rules.get(first.rule), first.verdict), evidence(first), more);
}

function evidence(finding) {
  const position = finding.file && (finding.at === null ? finding.file : `${finding.file}:${finding.at}`);
  return facts([
    ["at", [position, finding.step].filter(Boolean).join(", ")],
    ["expected", finding.expected],
    ["actual", finding.actual],
    ["baseline", finding.baseline_reason],
  ]);
}

const roleOf = (name) => name.split(" ")[0];

function drawDiagram(diagram, messages) {
  const names = new Set(messages.flatMap((message) => [message.who, message.to]));
  const lanes = roles.filter((role) => role !== "engine" || names.has(role));
  const crowded = new Set([...names].filter((name) => name.includes(" ")).map(roleOf));
  diagram.style.setProperty("--lanes", lanes.length);
  diagram.replaceChildren(
    make("div", "lanes", ...lanes.map((lane) => make("b", "", lane))),
    ...messages.map((message) => messageRow(message, lanes, crowded)),
  );
  const first = diagram.querySelector(".offending.fail") ?? diagram.querySelector(".offending");
  if (first) diagram.scrollTop = first.offsetTop + first.offsetHeight - diagram.clientHeight * 0.75;
}

function messageRow(message, lanes, crowded) {
  const [from, to] = [message.who, message.to].map((name) => lanes.indexOf(roleOf(name)));
  const thread = [message.who, message.to].find((name) => crowded.has(roleOf(name)));
  const arrow = make(
    "span",
    message.who ? `arrow ${to > from ? "rightward" : "leftward"}` : "mark",
    thread && make("b", "", `${thread}: `),
    // A long error code wraps at its underscores.
    ...message.label.split(/(?<=[A-Z]_)/).flatMap((part) => [part, make("wbr")]),
    message.text && make("q", "", message.text),
  );
  arrow.style.cssText = `--left: ${Math.min(from, to)}; --span: ${Math.abs(to - from)}`;
  const { finding } = message;
  const summary = make("summary", "", make("span", "at", `${message.at} `, finding && badge(finding.verdict, finding.rule)), arrow);
  summary.title = message.who && `${message.who} to ${message.to}`;
  const row = make("details", `message ${finding ? `offending ${finding.verdict}` : message.routine ? "routine" : ""}`, summary);
  return whenFirstOpened(row, () => {
    const note = message.form === "cut" ? "This frame is cut to fit; --save-traces keeps it whole.\n" : "";
    row.append(make("pre", "", note, message.form === "text" ? message.frame : indentJson(message.frame)));
  });
}

// Parsing it would round large ids, and the frame must be shown as it was sent.
function indentJson(json) {
  let depth = 0;
  const newline = () => "\n" + "  ".repeat(Math.max(0, Math.min(depth, 40)));
  return json.replace(/"(?:[^"\\]|\\.)*"?|\{\}|\[\]|[{}[\],:]/g, (token) => {
    if (token === "{" || token === "[") return (depth++, token + newline());
    if (token === "}" || token === "]") return (depth--, newline() + token);
    return token === "," ? token + newline() : token === ":" ? ": " : token;
  });
}

function applyFilters() {
  const terms = byId("search").value.toLowerCase().split(/\s+/);
  const verdict = byId("verdict").value;
  const broken = new Set(chosenRule?.broken_in);
  const concerns = (result) =>
    broken.size ? broken.has(result.id) : [...result.rules, ...result.exercised].includes(chosenRule.id);
  for (const { result, element, text } of cases) {
    const matches = terms.every((term) => text.includes(term)) && (!verdict || result.verdict === verdict);
    element.hidden = !(matches && (!chosenRule || concerns(result)));
  }
  byId("count").textContent = `${cases.filter(({ element }) => !element.hidden).length} of ${cases.length} cases`;
}

const cases = report.cases.map(caseRow).sort((a, b) => worstFirst(a.result, b.result));
drawNotices();
drawMatrix();
byId("cases").append(...cases.map(({ element }) => element));
byId("verdict").append(...ORDER.map((verdict) => new Option(`${words[verdict]} (${report.totals.cases[verdict]})`, verdict)));
byId("search").oninput = byId("verdict").onchange = applyFilters;
applyFilters();
if (cases.length === 1 || cases[0]?.result.verdict === "fail") cases[0].element.open = true;
