// Everything that the report knows about results comes through here, from the notebooks' files.

#let read-table(name) = csv("generated/" + name + ".csv", row-type: dictionary)
#let (facts, ..other-scales) = read-table("facts")  // the scale of the figures comes first

// Conclusions, each written and checked in a notebook by `nb.conclude`.
#let found(..names) = names.pos().map(name => {
  let said = read("generated/" + name + ".txt").trim()
  let shown = said.replace("'", "’")
  if said.starts-with("(These runs do not confirm this.)") [#text(red, shown)#metadata(name)<unconfirmed>] else { shown }
}).join(" ")

// A figure takes its number from its file's name, and its caption from the notebook that drew it.
#let chart(name, width: 100%) = {
  let number = name.match(regex("^fig(\d+)_"))
  figure(
    image("../figures/" + name + ".pdf", width: width), caption: found(name),
    numbering: if number != none { _ => number.captures.first() },
  )
}

#let ruled(columns, header, cells, align: left) = table(
  columns: columns, align: align, stroke: none, inset: (x: 4pt, y: 2.6pt),
  table.header(table.hline(), ..header.map(strong), table.hline(stroke: 0.5pt)),
  ..cells, table.hline(),
)

#let inks = ("reproduced": rgb("1b6e35"), "not reproduced": rgb("b3261e"))
#let claims-table(scale) = {
  let (cells, claims) = ((), read-table("claims").filter(row => row.Scale == scale))
  for number in claims.map(row => row.Number).dedup() {
    let rows = claims.filter(row => row.Number == number)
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

// A generated table. Its first `keys` columns are written only where they change, and its first
// `labels` columns are set to the left.
#let results(name, caption, keys: 1, labels: 2, size: 7.6pt, columns: none) = {
  let (header, ..rows) = csv("generated/" + name + ".csv")
  let (cells, change) = ((), header.position(title => title == "Paired change"))
  for (i, row) in rows.enumerate() {
    let same(n) = i > 0 and rows.at(i - 1).slice(0, n) == row.slice(0, n)
    if i > 0 and (not same(keys) or (change != none and row.at(change) == "baseline")) {
      cells.push(table.hline(stroke: 0.3pt + gray))
    }
    cells += row.enumerate().map(((j, cell)) => if j < keys and same(j + 1) { "" } else { cell })
  }
  let header = header.map(title => title.replace(": ", ":\n").replace("Calibrated ", "Calibrated\n").replace(", ", ",\n"))
  figure(caption: caption, {
    show table: set text(size)
    ruled(if columns == none { header.len() } else { columns }, header, cells,
      align: (x, _) => if x < labels { left } else { right })
  })
}
