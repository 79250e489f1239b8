"""Files that researchers hold and manyarms does not read: what each is, and how to convert it."""

from pathlib import Path

from manyarms.errors import ManyarmsError

_SAVE_AS = "Open it, and save it as .xlsx or CSV"
_EXPORT = "Open it there, and export it as CSV"
_TO_CSV = 'In Python, run pandas.{}(FILE).to_csv("data.csv", index=False)'
_FORMATS = {
    (".rds",): ("an R object", 'In R, run write.csv(readRDS(FILE), "data.csv", row.names = FALSE)'),
    (".rda", ".rdata"): (
        "an R workspace",
        'In R, run load(FILE), then write.csv(YOUR_TABLE, "data.csv", row.names = FALSE)',
    ),
    (".sav", ".zsav", ".por"): ("an SPSS file", _EXPORT),
    (".dta",): ("a Stata file", "In Stata, run: export delimited using data.csv"),
    (".sas7bdat", ".xpt"): ("a SAS file", _EXPORT),
    (".jasp", ".omv"): ("a JASP or jamovi file", _EXPORT),
    (".edat", ".edat2", ".edat3", ".emrg2", ".emrg3"): ("an E-Prime file", _EXPORT),
    (".mat",): (
        "a MATLAB file of another layout than the Wilson lab's",
        'In MATLAB, run writetable(YOUR_TABLE, "data.csv")',
    ),
    (".xls", ".xlsb"): ("an Excel workbook in another format than .xlsx", _SAVE_AS),
    (".ods", ".numbers"): ("a LibreOffice or Numbers spreadsheet", _SAVE_AS),
    (".psydat",): ("PsychoPy's binary record", "Give the CSV file that PsychoPy saved beside it"),
    (".json", ".jsonl"): ("JSON", _TO_CSV.format("read_json")),
    (".pkl", ".pickle"): ("a Python pickle", _TO_CSV.format("read_pickle")),
    (".parquet",): ("a Parquet file", _TO_CSV.format("read_parquet")),
    (".feather",): ("a Feather file", _TO_CSV.format("read_feather")),
    (".h5", ".hdf5"): ("an HDF5 file", _TO_CSV.format("read_hdf")),
    (".npy", ".npz"): ("a NumPy array", "Save it as CSV, with a row a round and named columns"),
    (".db", ".sqlite"): ("a database", "Export its table of choices as CSV"),
    (".zip", ".gz", ".7z", ".tar", ".rar"): ("an archive", "Unpack it, and give what it holds"),
    (".pdf", ".doc", ".docx"): ("a document", "Give the data as CSV or .xlsx"),
}


def refuse_foreign(path: Path) -> None:
    for suffixes, (kind, fix) in _FORMATS.items():
        if path.suffix.lower() in suffixes:
            fix = fix.replace("FILE", f'"{path.name}"')
            raise ManyarmsError(f"{path} is {kind}, which manyarms does not read. {fix}.")
