ckreg_add_plugin(xdl)
