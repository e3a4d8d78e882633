// The tables and paths that are read and written. A start is a trigger, or a pipeline with one set of arguments.

const VERBS = ["reads", "writes", "deletes"];
const numbered = (value) => (typeof value === "number" ? objects[value] : value);
const placesOf = (transfer) => VERBS.flatMap((verb) => transfer[verb]);

const transfers = report.data.transfers;
for (const each of transfers) {
  Object.assign(each, { object: objects[each.object], flow: numbered(each.flow) });
  for (const verb of VERBS) {
    each[verb] = each[verb].map(([name, ...ends]) => ({ name, ends: ends.map(numbered).filter(Boolean) }));
  }
  for (const item of new Set([each.object, each.flow])) item?.transfers?.push(each);
  for (const place of placesOf(each)) {
    for (const item of [each.object, each.flow, ...place.ends]) item?.places?.add(place.name);
    for (const item of place.ends) if (item.transfers?.at(-1) !== each) item.transfers?.push(each);
  }
}

/** Its own, and those of the pipelines that it starts, with the arguments that it gives them. */
function transfersFrom(item) {
  const { starts } = report.data;
  const reached = new Set(starts.filter(([owner]) => objects[owner] === item));
  for (const [, , calls] of reached) for (const at of calls) reached.add(starts[at]);
  return [...new Set([...item.transfers, ...[...reached].flatMap(([, own]) => own.map((at) => transfers[at]))])];
}

const joined = (parts, separator) => parts.map((part, at) => [at > 0 && separator, part]);
const plainLink = (item) => (item.name ? html.a({ href: objectAddress(item) }, breakable(item.name)) : item);

const placeList = (places, remark) =>
  places.map(({ name, ends }) =>
    html.div(
      { class: "place" },
      remark && [badge("warning", remark), " "],
      html.code(name.split(/(?<=\/)/).map((part) => [part, html.wbr()])),
      html.small(joined(ends.map(plainLink), " · ")),
    ),
  );

const transferTable = (rows) =>
  table(
    ["Reads", "Writes", "In"],
    rows.map(({ object, activity, flow, reads, writes, deletes }) => [
      placeList(reads),
      [placeList(writes), placeList(deletes, "deletes")],
      [
        objectLink(object, activity || undefined),
        activity && html.small(activity, flow && [" · ", plainLink(flow)]),
      ],
    ]),
  );

const transfersOutside = () =>
  report.data.outside > 0 && note("What is read or written by pipelines and data flows outside the selection is not listed.");

function transferList(rows, most) {
  const owners = new Set(rows.map((each) => each.object));
  const cut = report.data.cutShort.map(numbered).filter((each) => owners.has(each));
  const writingFirst = rows.toSorted((a, b) => !a.writes.length - !b.writes.length);
  return [
    firstAndRest(writingFirst, most, transferTable),
    note("A part in <brackets> is known only in a run. Scripts, notebooks and procedures may use other tables."),
    cut.length > 0 &&
      html.p(
        { class: "notice warning" },
        "Too many arguments or items to follow them all, so some names are missing: ",
        joined(cut.map(plainLink), ", "),
      ),
  ];
}

/** What an activity or a trigger passes to each pipeline or dataset, as it is written. */
const argumentFacts = (passes = []) =>
  passes.map(([target, given]) => [
    `Arguments for ${numbered(target).name ?? target}`,
    given.map(([name, value]) => html.div(`${name}: `, html.code(value))),
  ]);

function dataPage() {
  const list = html.div();
  const filter = html.input({ type: "search", placeholder: "Filter", "aria-label": "Filter tables and paths" });
  function narrow() {
    const words = searchWords(filter);
    const rows = transfers.filter((each) => {
      const places = placesOf(each).flatMap(({ name, ends }) => [name, ...ends.map((end) => end.name ?? end)]);
      each.text ??= folded([each.object.name, each.activity, ...places].join(" "));
      return words.every((word) => each.text.includes(word));
    });
    show(list, note(count(rows.length, "row")), rows.length > 0 && transferList(rows, 100));
  }
  filter.addEventListener("input", narrow);
  narrow();
  return { title: "Tables and paths", content: [html.h1("Tables and paths"), transfersOutside(), filter, list] };
}
