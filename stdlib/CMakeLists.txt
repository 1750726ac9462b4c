kiln_add_module()
