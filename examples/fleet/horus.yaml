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
  - name: Representatives see only their own sales
    who: { groups: [Representantes] }
    table: [Vendas, Metas]
    require: { filter_on: [REPRESENTANTE], export: false }

  - name: Store staff see their own store, and only that
    for_each: stores
    who: { groups: ["Loja ${each}"] }
    table: [Vendas, Metas]
    require:
      rows_within: { LOJA: "${each}" }
      sees_rows: { LOJA: "${each}" }

  - name: Only directors see salaries
    who: { except_groups: [Diretoria] }
    table: Funcionarios
    require: { hidden: [SALARIO] }

  - name: Only the customer's own people
    require: { login: ["*@${email_domain}"] }
