# yaml-language-server: $schema=manifest.schema.json
#
# The root file: only it may hold settings, policies and allow.

settings:
  protect:
    # HorusBI lists your own staff among each tenant's users. Put your domain here, so that they
    # are never changed or removed. This one is the sandbox's.
    users: ["*@suaempresa.com.br"]

# Rules that every change must keep.
policies:
  - name: Store staff see only their own store's sales
    who: { groups: ["Loja *"] }
    table: Vendas
    require: { filter_on: [LOJA] }
