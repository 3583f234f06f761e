ckreg_add_plugin(tile)
