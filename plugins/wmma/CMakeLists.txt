ckreg_add_plugin(wmma)
