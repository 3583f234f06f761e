ckreg_add_plugin(wgmma)
