"""Prints the products that src/instances.cpp exports, for the input dtypes given as arguments."""

import sys

from ckreg.plugin import products_of
from ckreg_cpu.catalogue import FULL_TABLE_KINDS, LAYER_PRODUCTS

if __name__ == "__main__":
    for product in products_of("gemm"):
        if {product.a, product.b} <= set(sys.argv[1:]):
            macro = "CKREG_FULL_TABLE" if product.kind in FULL_TABLE_KINDS else "CKREG_ONE_ROW"
            print(f"{macro}({product.a}, {product.b})")
    for product in LAYER_PRODUCTS:
        if product.a in sys.argv[1:]:
            print(f"CKREG_LAYERS({product.a})")
