// The pages about the whole factory. Each gives its title and content, and may `go` to a part of itself.

const ruleLink = (name) => html.a({ class: "rule", href: address("findings", name) }, name);

const topFolder = (item) => item.folder?.split("/")[0];

function folderTable(folders) {
  const held = ["pipeline", "dataflow", "dataset"].filter((kind) => defined.some((each) => each.kind === kind));
  return table(
    ["Folder", ...held.map((kind) => `${kinds.get(kind)}s>`), "Findings>"],
    folders.map(([name, members]) => [
      html.a({ href: address("folder", name) }, name),
      ...held.map((kind) => number(members.filter((each) => each.kind === kind).length)),
      number(findingCount(members.flatMap((each) => each.findings))),
    ]),
  );
}

/** Neither a deactivated call, a call to itself nor a trigger that waits for it starts a pipeline. */
const isStarted = (pipeline) => pipeline.usedBy.some((link) => !link.label && !link.inactive && link.from !== pipeline);

const whenStarted = (item) =>
  item.schedule ? capital(firing(item.schedule)) : notSelected(item.outside.usedBy) || "On demand";

/** A stack's stage file, rule levels and selection can give it findings that the source does not have. */
const troubledStacks = report.environments.flatMap(({ name, findings, problems }) => {
  const unlisted = findings.filter((row) => !listed.has(identityOf(row)));
  const counts = LEVELS.map((level) => [findingCount(unlisted.filter((row) => row.level === level)), level]);
  const said = counts.filter(([found]) => found).map((each) => count(...each));
  const text = problems.length ? "could not be checked in full" : said.length && `has ${said.join(" and ")} not counted here`;
  return text ? [{ name, text, tone: counts[0][0] ? "error" : "warning" }] : [];
});

/** What the counts of findings leave out. */
function coverage(withBaseline) {
  const unchecked = report.environments.filter((each) => each.sources.length && !each.previewed).map((each) => each.name);
  const minimal = report.environments.some((each) => each.profile === "minimal");
  return [
    troubledStacks.map(({ name, text, tone }) =>
      html.p({ class: `notice ${tone}` }, "Stack ", html.a({ href: address("policy", name) }, name), ` ${text}.`),
    ),
    minimal && note("The minimal profile looks only for errors."),
    withBaseline && note(`The baseline accepts findings at ${count(report.baselined, "place")}. They are not counted above.`),
    unchecked.length > 0 && note(`Infrastructure rules were not evaluated in full for ${unchecked.join(", ")}.`),
  ];
}

function overviewPage() {
  const folders = [...Map.groupBy(defined.filter(topFolder), topFolder)].sort((a, b) => b[1].length - a[1].length);
  const byKind = Map.groupBy(defined, (each) => each.kind);
  const byLevel = Map.groupBy(report.findings, (each) => each.level);
  const [errors, warnings] = LEVELS.map((level) => findingCount(byLevel.get(level) ?? []));
  const clean = troubledStacks.length ? "" : "passed";
  const starts = defined
    .filter((each) => each.kind === "trigger" || (each.kind === "pipeline" && !isStarted(each)))
    .map((item) => ({ item, reach: reachOf(item) }))
    .sort((a, b) => (b.item.kind === "trigger") - (a.item.kind === "trigger") || b.reach - a.reach);
  const startTable = (rows) =>
    table(
      ["Starts at", "When", "Description", "Objects reached>"],
      rows.map(({ item, reach }) => [
        objectLink(item),
        html.span({ class: "when" }, whenStarted(item)),
        item.description,
        number(reach),
      ]),
    );
  return {
    title: "Overview",
    content: [
      html.p({ class: "eyebrow" }, `Azure Data Factory · ${report.subtitle} · ${report.date}`),
      html.h1(report.title),
      html.div(
        { class: "tiles" },
        [...kinds]
          .slice(0, 7)
          .filter(([kind]) => byKind.has(kind))
          .map(([kind, name]) => {
            const { length } = byKind.get(kind);
            return tile(address("objects", kind), number(length), length === 1 ? name : `${name}s`, kind);
          }),
        tile(address("findings"), number(errors), errors === 1 ? "Error" : "Errors", errors ? "error" : clean),
        tile(
          address("findings"),
          number(warnings),
          warnings === 1 ? "Warning" : "Warnings",
          warnings ? "warning" : clean,
        ),
        costTile(),
      ),
      coverage(report.baselined > 0),
      starts[0]?.reach > 0 && section(["Lineage from ", starts[0].item.name], lineageFigure(starts[0].item)),
      starts.length > 0 &&
        section(
          "Entry points",
          note("The triggers, and the pipelines that nothing in this report starts."),
          firstAndRest(starts, 15, startTable),
        ),
      folders.length > 1 && section("Folders", firstAndRest(folders, 15, folderTable)),
    ],
  };
}

const folderPage = (name) =>
  listPage(
    `Folder ${name}`,
    objects.filter((each) => topFolder(each) === name),
  );

const objectsPage = (kind) =>
  kinds.has(kind)
    ? listPage(
        `${kinds.get(kind)}s`,
        objects.filter((each) => each.kind === kind),
      )
    : listPage("Objects", objects);

function listPage(title, items) {
  const rows = items.map((each) => [
    objectLink(each),
    each.origin === "missing" ? badge("error", "missing") : breakable(each.type ?? kinds.get(each.kind)),
    each.folder && breakable(each.folder),
    [each.description && html.div(each.description), each.annotations?.map((text) => badge("tag", text))],
    findingCount(each.findings) || "",
  ]);
  return { title, content: [html.h1(title), table(["Name", "Type", "Folder", "Description", "Findings>"], rows)] };
}

function schedulesPage() {
  const rows = report.schedules.map(({ object, fires, hindrance, state, runs, remark }) => [
    objectLink(object),
    hindrance
      ? [badge("warning", capital(hindrance)), html.small(`Set to fire ${fires}`)]
      : [capital(fires), html.small(state || NO_STATE)],
    [
      object.uses
        .filter((link) => link.to.kind === "pipeline" && !link.label)
        .map((link) => html.div(objectLink(link.to))),
      argumentFacts(object.passes).map(([, given]) => html.small(given)),
      object.outside.uses.length > 0 && html.small(notSelected(object.outside.uses)),
    ],
    [runs, html.small(hindrance && runs !== "0" ? "if it fired" : remark)],
  ]);
  const hidden = report.outside.triggers;
  return {
    title: "Schedules",
    content: [
      html.h1("Schedules"),
      rows.length > 0 && [
        note(`${report.subtitle}, on ${report.date}. A live trigger's state can differ. A month has 30 days.`),
        table(["Trigger", "Fires", "Starts", "Runs a month>"], rows),
      ],
      hidden > 0 && note(`The selection leaves out ${count(hidden, "trigger")}.`),
      rows.length + hidden === 0 && note("There are no triggers. Pipelines are started by hand or through the API."),
    ],
  };
}

function findingsPage(chosen) {
  const groups = [...Map.groupBy(report.findings, (each) => `${each.level} ${each.rule}`).values()].sort(
    (a, b) => LEVELS.indexOf(a[0].level) - LEVELS.indexOf(b[0].level) || a.length - b.length,
  );
  const parts = groups.map((findings) => {
    const rule = rules.get(findings[0].rule);
    const summary = [
      badge(findings[0].level),
      html.strong(rule.name),
      html.span(prose(rule.summary)),
      html.small(number(findingCount(findings)) + atPlaces(findings)),
    ];
    return disclosure(
      summary,
      () => [
        html.p({ class: "advice" }, html.strong("What to do: "), prose(rule.advice)),
        table(
          ["Object", "Finding"],
          findings.map((each) => [
            [objectLink(each.object, each.activity), each.activity && html.small(each.activity)],
            [
              each.message,
              each.advice !== rule.advice && html.div({ class: "fix" }, prose(each.advice)),
              html.small(each.stacks ? `In ${each.stacks.join(", ")}` : each.place),
            ],
          ]),
        ),
      ],
      rule.name === chosen || report.findings.length <= 10,
    );
  });
  const infrastructure = findingCount(report.findings.filter((each) => each.stacks));
  const lead = infrastructure
    ? `Content: ${report.summary} Infrastructure: ${count(infrastructure, "finding")}.`
    : report.summary;
  return {
    title: "Findings",
    content: [html.h1("Findings"), html.p({ class: "lead" }, lead), coverage(), html.div({ class: "findings" }, parts)],
    go: () => parts[groups.findIndex(([first]) => first.rule === chosen)]?.scrollIntoView(),
  };
}
