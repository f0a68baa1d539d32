# yaml-language-server: $schema=../../../schema/manifest.schema.json
#
# What every customer has. Each gives its name, its stores and a spreadsheet of its people.

blueprints:
  retail:
    template: { line: Produto BI }
    agent: { secret: AGENT_TOKEN }

    params:
      people: { csv: "../people/${tenant}.csv" }

    variables:
      CNPJ_EMPRESA: ${cnpj}
      API_KEY: { secret: "API_KEY_${tenant}" }

    credentials:
      ERP:
        hostname: ${erp_host}
        database: erp
        username: leitura
        password: { secret: "ERP_${tenant}" }

    groups:
      Diretoria:
        desks: [Comercial, Financeiro, RH]
      Regionais:
        desks: [Comercial]
      Representantes:
        desks: [Comercial]
        hide_apps: [Margens]

    generate:
      - for_each: stores
        groups:
          Loja ${each}:
            desks: [Comercial]
            tables:
              Vendas: { filters: { LOJA: "${each}" }, hide_columns: [MARGEM] }
              Metas: { filters: { LOJA: "${each}" } }

      - for_each: people
        where: { perfil: Diretor }
        users:
          ${each.email}:
            name: ${each.nome}
            groups: [Diretoria]

      - for_each: people
        where: { perfil: Gerente }
        users:
          ${each.email}:
            name: ${each.nome}
            groups: ["Loja ${each.loja}"]

      # A row for each store: the rows of one person unite into one IN filter.
      - for_each: people
        where: { perfil: Regional }
        users:
          ${each.email}:
            name: ${each.nome}
            groups: [Regionais]
            tables:
              Vendas: { filters: { LOJA: "${each.loja}" } }
              Metas: { filters: { LOJA: "${each.loja}" } }

      - for_each: people
        where: { perfil: Representante }
        users:
          ${each.email}:
            name: ${each.nome}
            groups: [Representantes]
            tables:
              Vendas: { filters: { REPRESENTANTE: "${each.código}" } }
              Metas: { filters: { REPRESENTANTE: "${each.código}" } }

      # These rows are skipped on purpose. Any other perfil is taken for a typo, and is an error.
      - for_each: people
        where: { perfil: Sem acesso }
