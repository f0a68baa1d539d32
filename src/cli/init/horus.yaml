# yaml-language-server: $schema=manifest.schema.json
#
# The root file: only it may hold settings, policies and allow.

settings:
  protect:
    # HorusBI lists your own staff among each tenant's users. Put your domain here, so that they
    # are never changed or removed. This one is the sandbox's.
    users: ["*@suaempresa.com.br"]
  # The tables that each desk's apps read. The API cannot tell, so check this list yourself.
  desk_tables:
    Comercial: [Vendas, Metas]
    Financeiro: [DW Comercial/Resumo, DW Financeiro/Resumo]
    RH: [Funcionarios]

# Rules that every change must keep. `stores` is a param of each tenant.
policies:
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
