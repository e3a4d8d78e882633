// The page of one object.

const ORIGINS = {
  stack: "A Pulumi stack declares this object. Names and ids that depend on the subscription are stand-ins.",
  service: "Every factory has this runtime.",
  missing: "Other objects refer to this one, but the source does not define it.",
};

/** Everything upstream or downstream, however much that is, by kind. */
function reachList(item, way, title) {
  const levels = levelsFrom(item, way);
  const direct = new Map(neighbours(item, way).map((each, at) => [each, item[way][at]]));
  const byKind = Map.groupBy(levels.flat(), (each) => each.kind);
  const entry = (each) => {
    const link = direct.get(each);
    const how = link ? [link.label, link.inactive && "inactive"].filter(Boolean).join(", ") : "indirectly";
    return html.li(objectLink(each), how && html.small(how));
  };
  const lists = [...kinds]
    .filter(([kind]) => byKind.has(kind))
    .map(([kind, name]) => {
      const members = byKind.get(kind);
      const summary = [`${name}s`, html.small(number(members.length))];
      return disclosure(summary, () => html.ul(members.map(entry)), members.length <= 12);
    });
  const remark = notSelected(item.outside[way]) || (!lists.length && "Nothing.");
  return html.div({ class: `card ${way}`, tabindex: -1 }, html.h3(title), lists, remark && note(remark));
}

const findingText = ({ message, advice, place }) => [
  html.div(message),
  html.div({ class: "fix" }, html.strong("Fix: "), prose(advice)),
  place && html.small(place),
];

function ownFindings(item) {
  const rows = item.findings.map((each) => [
    [badge(each.level), html.div(ruleLink(each.rule))],
    each.activity && html.a({ href: objectAddress(item, each.activity) }, breakable(each.activity)),
    findingText(each),
  ]);
  return table(["Rule", "Activity", "Finding"], rows);
}

function declarations(item, declared) {
  const rows = declared.map(([name, type, value]) => [name, type, value && html.code(value)]);
  return table(["Name", "Type", item.kind === "factory" ? "Value" : "Default"], rows);
}

const isCountedThoughIdle = ({ schedule }) => schedule?.hindrance && schedule.runs !== "0";

function objectPage(item) {
  const activities = item.activities && activityFigure(item);
  const lists = {
    usedBy: reachList(item, "usedBy", "Upstream: what leads to it"),
    uses: reachList(item, "uses", "Downstream: what it uses"),
  };
  const { cost, schedule } = item;
  const runs = schedule?.hindrance ? "0" : (cost ?? schedule)?.runs;
  const assumed = cost ? levelsFrom(item, "usedBy").flat().filter(isCountedThoughIdle) : [];
  const moved = transfersFrom(item);
  const content = [
    html.p(
      { class: "eyebrow" },
      mark(item),
      [kinds.get(item.kind), item.type, item.folder].filter(Boolean).join(" · "),
    ),
    html.h1(item.name),
    item.description && html.p({ class: "description" }, item.description),
    item.origin && html.p({ class: `notice ${item.origin}` }, ORIGINS[item.origin]),
    facts([
      ["When", schedule && capital(firing(schedule))],
      ["State", schedule?.state],
      ["Activities", item.everyActivity.length && number(item.everyActivity.length)],
      ["Runs a month", runs && runs !== "0" && [runs, assumed.length > 0 && `, if ${assumed.map((each) => each.name).join(", ")} fired`]],
      ["Least cost", cost && `${cost.perRun} ${report.cost.currency} a run`],
      ...(item.facts ?? []).map(([name, value]) => [name, html.code(value)]),
      ...argumentFacts(item.passes),
      ["Annotations", item.annotations?.map((text) => badge("tag", text))],
      ["Defined in", item.file && html.code(item.file)],
    ]),
    moved.length > 0 && section("Tables and paths", transferList(moved, 10), transfersOutside()),
    item.uses.length + item.usedBy.length > 0 && section("Lineage", lineageFigure(item)),
    activities && section("Activities", activities.element),
    cost?.meters.length > 0 && pipelineCost(cost),
    item.findings.length > 0 && section("Findings", ownFindings(item)),
    item.declared?.map(([title, rows]) => section(title, declarations(item, rows))),
    item.kind !== "factory" && section("Dependencies", html.div({ class: "cards" }, lists.usedBy, lists.uses)),
  ];
  function go(activity, way) {
    activities?.choose(activity || undefined);
    if (way === "uses" || way === "usedBy") {
      for (const each of lists[way].querySelectorAll("details")) each.expand();
      lists[way].scrollIntoView();
      lists[way].focus({ preventScroll: true });
    }
  }
  return { title: item.name, content, go };
}
