"""From records to tables, figures and the manuscript. The core imports nothing from here."""
