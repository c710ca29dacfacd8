// Shows one station. The address holds the whole view (#station=…&q=…&lead=…), and the controls only follow it,
// so that a link can be passed on and Back returns to what was there.
//
// A chart holds the series of one time step. Series n is of `station[n]`, is drawn in `figures[figure[n]]` with the
// lines `limits[limit[n]]`, and is row n of each packed array: `observed` and `sign` span `times`, and those of each
// of the `views` span the last `ahead` of them. A backtest has a view for each of its `leads`.
const MOST_LINKS = 20, MOST_UNFOLDED = 6, MOST_OPTIONS = 2000, WIDE_RANGE = 300;
const byId = id => document.getElementById(id);
const network = JSON.parse(byId("network")?.textContent ?? "null");
const [search, picker, leadPicker, plots] = ["station-search", "station", "lead", "station-plots"].map(byId);

// Letters that Unicode does not take apart into a plain letter and an accent.
const LETTERS = { ø: "o", ł: "l", đ: "d", ð: "d", ı: "i", ß: "ss", æ: "ae", œ: "oe", þ: "th" };
const folded = text =>
  text.normalize("NFKD").toLowerCase().replace(/[\p{M}'’.]/gu, "").replace(/./gu, letter => LETTERS[letter] ?? letter);
const kindOf = station => network.kinds[network.kind[station]];
const words = network?.names.map((name, i) => folded(`${name} ${network.about[i]}`));

const unpacked = new Map();
function row(arrays, key, series, length) {
  const packed = arrays?.[key], Numbers = key === "sign" ? Int8Array : Float32Array;
  if (!packed) return [];
  if (!unpacked.has(packed)) unpacked.set(packed, new Numbers(Uint8Array.from(atob(packed), c => c.charCodeAt(0)).buffer));
  const values = unpacked.get(packed).subarray(series * length, (series + 1) * length);
  return Array.from(values, value => Number.isNaN(value) ? null : +value.toPrecision(6));
}

function seriesFigure({ chart, series }, view, station) {
  const { times, ahead = 0 } = chart, drawing = structuredClone(chart.figures[chart.figure[series]]), { layout } = drawing;
  const [observed, sign] = ["observed", "sign"].map(key => row(chart, key, series, times.length));
  const [forecast, low, high, forecastSign] = ["forecast", "low", "high", "sign"].map(key =>
    [...Array(times.length - ahead).fill(null), ...row(chart.views?.[view], key, series, ahead)]);
  const steps = test => [...times.keys()].filter(test), at = (values, where) => where.map(step => values[step]);
  const read = steps(step => observed[step] !== null), told = steps(step => forecast[step] !== null);
  if (!read.length && !told.length) return null;

  const [band, readings, median, bounds] = drawing.data, back = [...told].reverse(), censored = steps(step => sign[step]);
  Object.assign(band, { x: at(times, [...told, ...back]), y: [...at(high, told), ...at(low, back)] });
  Object.assign(readings, { x: times, y: observed });
  Object.assign(median, { x: at(times, told), y: at(forecast, told), customdata: told.map(i => [low[i], high[i]]) });
  Object.assign(bounds, { x: at(times, censored), y: at(observed, censored) });
  layout.title.text += ` at ${station.replaceAll("&", "&amp;")}`;
  if (chart.leads?.[view]) layout.title.text += `, forecast ${chart.leads[view]} ahead`;
  layout.shapes = [...chart.limits?.[chart.limit[series]] ?? []];
  const levels = [...at(observed, read), ...band.y, ...layout.shapes.map(line => line.y0)], least = Math.min(...levels);
  if (!layout.yaxis.range && least > 0 && Math.max(...levels) > WIDE_RANGE * least) {
    Object.assign(layout.yaxis, { type: "log", dtick: 1 });
  }
  const origin = { type: "line", x0: chart.origin, x1: chart.origin, yref: "paper", y0: 0, y1: 1 };
  const label = { text: "Origin", textposition: "end", textangle: 0, xanchor: "right", yanchor: "top", font: { size: 11 } };
  if (chart.origin) layout.shapes.push({ ...origin, label, line: { width: 1, dash: "dot" } });

  const unit = layout.yaxis.title.text ? `, ${unescaped(layout.yaxis.title.text)}` : "";
  const cell = (value, side) => ({ "-1": "<", 1: ">" }[side] ?? "") + written(value, layout.yaxis);
  const values = () => [
    ["Time", `Observed${unit}`, `Forecast${unit}`, "80% interval"],
    ...steps(i => observed[i] !== null || forecast[i] !== null).reverse().map(i => [
      written(times[i]), cell(observed[i], sign[i]), cell(forecast[i], forecastSign[i]),
      forecast[i] === null ? "" : `${written(low[i])} to ${written(high[i])}`,
    ]),
  ];
  return fillFigure(element("figure"), drawing, values);
}

function stationView(station, view) {
  const name = network.names[station], { glyph, label, colour } = kindOf(station);
  const own = network.charts.flatMap(chart => chart.station.flatMap((each, series) => each === station ? [{ chart, series }] : []));
  const limits = ({ chart, series }) => Math.min(1, chart.limits?.[chart.limit[series]].length ?? 0);
  // Variables with a limit come first, in the order of the notes, which is the gravest first.
  const notes = network.notes[station] ?? [], title = ({ chart, series }) => unescaped(chart.figures[chart.figure[series]].layout.title.text);
  const noted = each => [...notes, title(each)].findIndex(note => note.startsWith(title(each)));
  const figures = own.sort((a, b) => limits(b) - limits(a) || noted(a) - noted(b)).map(each => seriesFigure(each, view, name)).filter(Boolean);
  const beside = some => element("div", { className: leadPicker ? "" : "beside plots" }, ...some), rest = figures.slice(MOST_UNFOLDED);
  const cuts = new Set(own.map(({ chart }) => chart.cut).filter(Boolean));
  const lacking = own.length ? "It has no reading in the period that is drawn." : `This page has no plots of it. See ${network.whole}.`;
  return [
    element("h3", {}, name, " ", element("small", {}, network.about[station])),
    element("p", {}, element("span", { className: "glyph", style: `--colour: ${colour}` }, glyph), " ", element("b", {}, label)),
    element("ul", {}, ...notes.map(note => element("li", {}, note))),
    element("p", {}, figures.length ? [...cuts].join(" ") : lacking),
    beside(figures.slice(0, MOST_UNFOLDED)),
    rest.length ? element("details", {}, element("summary", {}, `Other variables: ${rest.length}`), beside(rest)) : "",
  ];
}

function matching(query) {
  const terms = folded(query).split(/\s+/).filter(Boolean);
  const named = station => folded(network.names[station]) === terms.join(" ");
  const found = [...words.keys()].filter(station => terms.every(term => words[station].includes(term)));
  return terms.length ? [...found.filter(named), ...found.filter(station => !named(station))] : found;
}

const wanted = () => new URLSearchParams(location.hash.slice(1));
function addressWith(changes) {
  const view = { station: picker.value, q: search.value, lead: wanted().get("lead"), ...changes };
  return "#" + new URLSearchParams(Object.entries(view).filter(([, value]) => value));
}

let shown;
function follow() {
  const address = wanted(), query = address.get("q") ?? "", name = address.get("station"), found = matching(query);
  const station = name === null ? found[0] ?? -1 : network.names.indexOf(name);
  const view = Math.max(0, [...leadPicker?.options ?? []].findIndex(option => option.value === address.get("lead")));
  const listed = [...new Set([...found.slice(0, MOST_OPTIONS), station])].filter(each => each >= 0);
  search.value = query;
  picker.replaceChildren(...listed.map(each => new Option(`${kindOf(each).glyph} ${network.names[each]}`, network.names[each])));
  picker.selectedIndex = listed.indexOf(station);
  if (leadPicker) leadPicker.selectedIndex = view;

  const link = each => element("a", { href: addressWith({ station: network.names[each] }) }, network.names[each]);
  const count = `${written(found.length)} of ${written(words.length)} stations match:`;
  byId("matches").replaceChildren(...(
    station < 0 ? [`No station matches “${name ?? query}”.`]
    : query ? [count, ...found.slice(0, MOST_LINKS).map(link), found.length > MOST_LINKS ? "and more" : ""]
    : [found.length > MOST_OPTIONS ? `The list has the first ${written(MOST_OPTIONS)} stations, and the search finds all.` : ""]
  ));
  if (shown === (shown = `${station} ${view}`)) return;
  forgetFigures(plots);
  plots.replaceChildren(...station < 0 ? [] : stationView(station, view));
  drawSoon();
}

function visit(address) {
  if (address !== location.hash) history.pushState(null, "", address);
  follow();
  byId("controls").scrollIntoView();
}

if (network) {
  byId("controls").addEventListener("submit", event => event.preventDefault());
  picker.addEventListener("change", () => visit(addressWith({})));
  leadPicker?.addEventListener("change", () => visit(addressWith({ lead: leadPicker.value })));
  search.addEventListener("input", () => {
    // A search is one step back, however many letters it took.
    history[wanted().has("q") ? "replaceState" : "pushState"](null, "", addressWith({ station: "" }));
    follow();
  });
  addEventListener("click", event => {
    const link = event.target.closest('a[href^="#station="]');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    visit(link.hash);
  });
  // A browser may put its own memory of the controls back after the script has run.
  for (const moment of ["hashchange", "popstate", "pageshow"]) addEventListener(moment, follow);
  follow();
  const opened = performance.getEntriesByType("navigation")[0]?.type === "navigate";
  if (opened && (wanted().has("station") || wanted().has("q"))) byId("controls").scrollIntoView();
}
