// Everything that the manuscript knows about results comes through here, from generated/.

#let read-table(name) = csv("generated/" + name + ".csv", row-type: dictionary)
#let (facts, ..other-scales) = read-table("facts")  // the scale of the figures comes first
#let finding(name, key) = json("generated/" + name + ".json").at(key)
#let findings(name) = json("generated/" + name + ".json").values().join(" ")
#let claims = read-table("claims")
#let means = read-table("means")
#let scales = means.map(row => row.Scale).dedup()

// A condition's means on the two holdouts, by default at the scale of the figures.
#let both(condition, column: "Holdout %", scale: facts.scale) = (
  means.filter(row => (row.Scale, row.Condition) == (scale, condition))
    .map(row => row.at(column) + "% on " + row.Holdout).join(" and ")
)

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
  row.at("SD, points") + " for " + row.Class
)).join(", ", last: " and ")

#let ruled(columns, header, cells, align: left) = table(
  columns: columns, align: align, stroke: none, inset: (x: 4pt, y: 2.6pt),
  table.header(table.hline(), ..header.map(strong), table.hline(stroke: 0.5pt)),
  ..cells, table.hline(),
)

#let inks = ("reproduced": rgb("1b6e35"), "not reproduced": rgb("b3261e"))
#let claims-table(scale) = {
  let cells = ()
  for number in claims.map(row => row.Number).dedup() {
    let rows = claim(number, scale: scale)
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
  let (cells, change) = ((), header.position(title => title == "Paired change"))
  for (i, row) in rows.enumerate() {
    let same(n) = i > 0 and rows.at(i - 1).slice(0, n) == row.slice(0, n)
    if i > 0 and (not same(keys) or (change != none and row.at(change) == "baseline")) { cells.push(table.hline(stroke: 0.3pt + gray)) }
    cells += row.enumerate().map(((j, cell)) => if j < keys and same(j + 1) { "" } else { cell })
  }
  let header = header.map(title => title.replace(": ", ":\n").replace("Calibrated ", "Calibrated\n").replace(", ", ",\n"))
  ruled(if columns == auto { header.len() } else { columns }, header, cells, align: align)
}
