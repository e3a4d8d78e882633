// The policy review: every rule in every environment, the exemptions, and who holds which role.

const STATUSES = ["failed", "undecided", "exempted", "passed", "not evaluated", "not applicable", "off"];

for (const each of report.environments)
  each.outcomeOf = new Map(each.outcomes.map((outcome) => [outcome.rule, outcome]));

const unbroken = (text) => html.span({ class: "rule" }, text);

function environmentCard(environment) {
  const { name, outcomes, findings, problems, profile, sources, previewed } = environment;
  const byStatus = Map.groupBy(outcomes, (each) => each.status);
  const [errors, warnings] = LEVELS.map((level) => findingCount(findings.filter((each) => each.level === level)));
  const baselined = sum(outcomes.map((each) => each.baselined));
  const verdict = [
    errors && badge("error", count(errors, "error")),
    problems.length && badge("warning", "Incomplete"),
    warnings && badge("warning", count(warnings, "warning")),
    baselined && badge("exempted", "No new findings"),
    !byStatus.has("passed") && badge("not evaluated", "Nothing to check"),
    badge("passed", previewed ? "No errors" : "No errors in content"),
  ].find(Boolean);
  return html.div(
    { class: "card" },
    html.h3(html.a({ href: address("policy", name) }, name), verdict),
    outcomes.length > 0 && note(`Profile ${profile}`, sources.length > 0 && ` · publishes ${sources.join(", ")}`),
    problems.map((text) => html.p({ class: "notice missing" }, text)),
    facts([
      ...STATUSES.map((status) => [`Rules ${status}`, byStatus.get(status)?.length]),
      ["Places in the baseline", baselined],
    ]),
  );
}

function outcomeCell(environment, rule) {
  const outcome = environment.outcomeOf.get(rule.name);
  if (!outcome) return badge("not evaluated");
  const exemptions = environment.exemptions.filter((each) => each.rule === rule.name).length;
  const details = [
    outcome.level && `level ${outcome.level}`,
    outcome.findings ? count(outcome.findings, "finding") : outcome.status === "failed" && "behind another rule's error",
    outcome.baselined && `${number(outcome.baselined)} in the baseline`,
    exemptions && count(exemptions, "exemption"),
  ];
  const tone = outcome.status === "failed" ? outcome.level : outcome.status;
  return [badge(tone, outcome.status), html.small(details.filter(Boolean).join(" · "))];
}

function ruleTables(environments, troubled) {
  const rank = (rule) =>
    Math.min(...environments.map((each) => STATUSES.indexOf(each.outcomeOf.get(rule.name)?.status ?? "not evaluated")));
  const severity = (rule) =>
    Math.min(...environments.map((each) => [...LEVELS, null].indexOf(each.outcomeOf.get(rule.name)?.level ?? null)));
  const shown = [...rules.values()]
    .filter((rule) => troubled === rank(rule) < STATUSES.indexOf("passed"))
    .sort((a, b) => rank(a) - rank(b) || severity(a) - severity(b) || a.name.localeCompare(b.name));
  const tables = [
    ["Content", false],
    ["Infrastructure", true],
  ].flatMap(([title, infrastructure]) => {
    const rows = shown
      .filter((rule) => rule.infrastructure === infrastructure)
      .map((rule) => [
        [html.strong(rule.name), html.small(prose(rule.summary))],
        ...environments.map((each) => outcomeCell(each, rule)),
      ]);
    return rows.length ? [table([`${title} rule`, ...environments.map((each) => `${each.name} `)], rows)] : [];
  });
  return tables.length ? html.div({ class: "matrix" }, tables) : note("None.");
}

/** One table for all the environments, or a sentence when it would be empty. */
function perEnvironment(environments, key, headings, row) {
  const rows = environments.flatMap((each) => each[key].map((entry) => [html.strong(each.name), ...row(entry)]));
  return rows.length ? table(["Environment", ...headings], rows) : note("None.");
}

/** A resource id is long, and its end says the most. */
function scopeCell(scope) {
  const parts = scope.match(/^\/subscriptions\/([^/]+)\/resourceGroups\/([^/]+)\/providers\/[^/]+\/(.+)$/i);
  return parts ? [parts[3], html.small(`${parts[2]} · ${parts[1]}`)] : scope;
}

function holderTable(environments) {
  const row = ([role, holder, type, scope]) => [role, [holder, html.small(typeInWords(type))], scopeCell(scope)];
  return perEnvironment(environments, "holders", ["Role", "Holder", "Scope"], row);
}

function exemptionTable(environments) {
  const row = (each) => [
    unbroken(each.rule),
    [each.object, each.activity && html.small(each.activity)],
    each.reason,
    each.expired ? badge("error", `expired ${each.expires}`) : unbroken(each.expires ?? "never"),
    each.evaluated ? each.findings : "not evaluated",
  ];
  return perEnvironment(environments, "exemptions", ["Rule", "Object", "Reason", "Expires", "Places covered>"], row);
}

function findingTable(environments) {
  const row = (each) => [
    [badge(each.level), html.div(unbroken(each.rule))],
    [objectLink(each.object, each.activity), each.activity && html.small(each.activity)],
    each.message,
  ];
  return perEnvironment(environments, "findings", ["Rule", "Object", "Finding"], row);
}

function policyPage(name) {
  const named = report.environments.filter((each) => each.name === name);
  const environments = named.length ? named : report.environments;
  const offline = environments.filter((each) => !each.previewed).map((each) => each.name);
  const title = named.length ? `Policy review: ${name}` : "Policy review";
  const findings = sum(environments.map((each) => each.findings.length));
  const allFindings = () => findingTable(environments);
  return {
    title,
    content: [
      html.button({ class: "print", onclick: () => print() }, "Print"),
      html.p({ class: "eyebrow" }, `${report.title} · ${report.subtitle} · ${report.date}`),
      html.h1(title),
      offline.length > 0 &&
        html.p(
          { class: "notice warning" },
          html.strong(`Infrastructure rules were not evaluated in full for ${offline.join(", ")}. `),
          prose(
            "Only errors in a stack's settings and roles are shown, and only the roles that it assigns to groups. " +
              "In a Pulumi project, `adfkit report --preview` fills in the rest.",
          ),
        ),
      html.div({ class: "cards environments" }, environments.map(environmentCard)),
      section(
        "Failed, undecided or exempted rules",
        note("A failed rule of level error stops a deployment. Findings in the baseline count as exempted."),
        ruleTables(environments, true),
      ),
      section("Findings", findings > 40 ? disclosure(count(findings, "place"), allFindings) : allFindings()),
      section("Exemptions", exemptionTable(environments)),
      section(
        "Who holds which role",
        holderTable(environments),
        note("Roles that were granted outside these stacks, or are inherited, are not shown."),
      ),
      section("Other rules", ruleTables(environments, false)),
    ],
  };
}
