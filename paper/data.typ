// Everything that the manuscript knows about results comes through here, from generated/.

#let read-table(name) = csv("generated/" + name + ".csv", row-type: dictionary)
#let (facts, ..other-scales) = read-table("facts")  // the scale of the figures comes first
#let findings(name) = json("generated/" + name + ".json").values().join(" ")
#let claims = read-table("claims")
#let summary = read-table("summary")
#let scales = summary.map(row => row.Scale).dedup()

// A cell of the summary, by default at the scale of the figures.
#let result(condition, holdout, column: "Holdout %", scale: facts.scale) = summary.find(row => (
  (row.Scale, row.Condition, row.Holdout) == (scale, condition, holdout)
)).at(column)
#let point(..arguments) = result(..arguments).split(" ").first()
#let both(condition, ..options) = [#point(condition, "A", ..options)% on A and
  #point(condition, "B", ..options)% on B]

#let claim(number, scale: facts.scale) = claims.filter(row => (row.Number, row.Scale) == (number, scale))
#let ours(number) = claim(number).map(row => row.Ours + " on " + row.Holdout).join(" and ")
#let verdict(number) = {
  let rows = claim(number)
  let said = if rows.map(row => row.Verdict).dedup().len() == 1 { rows.first().Verdict } else {
    rows.map(row => row.Verdict + " on " + row.Holdout).join(", ")
  }
  [(claim #number: #emph(said))]
}

#let class-spreads = read-table("spreads").filter(row => row.Statistics == "refreshed").map(row => (
  row.at("SD, points").split(" ").first() + " for " + row.Class
)).join(", ", last: " and ")

// The claims that got this verdict on at least one holdout, as a list in a sentence.
#let listed(wanted, scale: facts.scale) = {
  let rows = claims.filter(row => (row.Scale, row.Verdict) == (scale, wanted))
  rows.map(row => row.Number).dedup().map(number => {
    let found = rows.filter(row => row.Number == number)
    let text = found.first().Claim
    lower(text.first()) + text.slice(1) + " (" + found.map(row => row.Holdout).join(", ") + ")"
  }).join("; ")
}

// What another scale than that of the figures found.
#let elsewhere = for other in other-scales {
  let (scale, failed) = (other.scale, listed("not reproduced", scale: other.scale))
  [At #other.evidence, mixed labels score #both("Mixed", scale: scale), and a probe on the one-hot
    network #both("Standard probe", scale: scale), at a seen accuracy of
    #both("Mixed", scale: scale, column: "Seen %") and of
    #both("Standard probe", scale: scale, column: "Seen %"). #other.tally ]
  if failed != none [Not reproduced there: #failed. ]
}

#let ruled(columns, header, cells, align: left) = table(
  columns: columns, align: align, stroke: none, inset: (x: 4pt, y: 2.6pt),
  table.header(table.hline(), ..header.map(strong), table.hline(stroke: 0.5pt)),
  ..cells, table.hline(),
)

#let inks = ("reproduced": rgb("1b6e35"), "not reproduced": rgb("b3261e"))
#let claims-table(scale) = {
  let cells = ()
  for number in claims.map(row => row.Number).dedup() {
    let rows = claim(number, scale: scale).filter(row => row.Verdict != "not run")
    for (i, row) in rows.enumerate() {
      if i == 0 {
        if cells.len() > 0 { cells.push(table.hline(stroke: 0.3pt + gray)) }
        cells += (number, row.Claim, row.Test).map(table.cell.with(rowspan: rows.len()))
      }
      cells += (row.Holdout, row.Published, row.Ours, row.Seeds)
      cells.push(text(inks.at(row.Verdict, default: black), row.Verdict))
    }
  }
  let header = ([], [Claim], [Test], [Holdout], [Published], [Ours], [Seeds], [Verdict])
  ruled((auto, 1fr) + (auto,) * 6, header, cells, align: (left,) * 3 + (center,) + (right,) * 3 + (left,))
}

// A generated table whose first `keys` columns are written only where they change.
#let csv-table(name, keys, columns: auto, align: left) = {
  let (header, ..rows) = csv("generated/" + name + ".csv")
  let (cells, change) = ((), header.position(title => title == "Change"))
  for (i, row) in rows.enumerate() {
    let same(n) = i > 0 and rows.at(i - 1).slice(0, n) == row.slice(0, n)
    if i > 0 and (not same(keys) or (change != none and row.at(change) == "")) { cells.push(table.hline(stroke: 0.3pt + gray)) }
    cells += row.enumerate().map(((j, cell)) => if j < keys and same(j + 1) { "" } else { cell })
  }
  let header = header.map(title => title.replace(": ", ":\n").replace("Calibrated ", "Calibrated\n"))
  ruled(if columns == auto { header.len() } else { columns }, header, cells, align: align)
}
