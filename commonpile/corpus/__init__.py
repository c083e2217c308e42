"""From read documents to the kept corpus: the filter pass, the ledger and exports."""
