# yaml-language-server: $schema=../../schema/manifest.schema.json

settings:
  protect:
    users: ["*@suaempresa.com.br"]

policies:
  - name: Store staff see only their own store's sales
    who: { groups: ["Loja *"] }
    table: Vendas
    require: { filter_on: [LOJA] }
