"""How many of the world's phone layouts are redacted whole, on libphonenumber's example numbers.

    python benchmarks/phone_layouts.py

Real text has few numbers from outside North America and Europe. These sentences are made up.
"""

import phonenumbers
import polars as pl
from phonenumbers import PhoneNumberFormat, PhoneNumberType

from commonpile.filters.pii import redact

LAYOUTS = {
    "international": PhoneNumberFormat.INTERNATIONAL,
    "E.164": PhoneNumberFormat.E164,
    "national": PhoneNumberFormat.NATIONAL,
}
SENTENCES = ("Tel: {}.", "Our office is on {} until noon.")


def main() -> None:
    numbers = [
        number
        for region in sorted(phonenumbers.SUPPORTED_REGIONS)
        for kind in (PhoneNumberType.FIXED_LINE, PhoneNumberType.MOBILE)
        if (number := phonenumbers.example_number_for_type(region, kind))
    ]
    print(f"{len(numbers)} numbers")
    for name, layout in LAYOUTS.items():
        for sentence in SENTENCES:
            texts = [sentence.format(phonenumbers.format_number(n, layout)) for n in numbers]
            whole = redact(pl.Series(texts)) == sentence.format("<PHONE_NUMBER>")
            print(f"{name:14}{sentence:34}{whole.sum() / len(whole):7.1%}")


if __name__ == "__main__":
    main()
