# yaml-language-server: $schema=../../schema/manifest.schema.json

settings:
  protect:
    users: ["*@suaempresa.com.br"]
  # The tables that each desk's apps read. The API cannot tell, so check this list yourself.
  desk_tables:
    Comercial: [Vendas, Metas]
    Financeiro: [DW Comercial/Resumo, DW Financeiro/Resumo]
    RH: [Funcionarios]

policies:
  - name: Store staff see their own store, and only that
    for_each: stores
    who: { groups: ["Loja ${each}"] }
    table: [Vendas, Metas]
    require:
      rows_within: { LOJA: "${each}" }
      sees_rows: { LOJA: "${each}" }
