# yaml-language-server: $schema=../../../schema/manifest.schema.json

tenants:
  "5678":
    name: Mercado Modelo (cliente 5678)
    template: { line: Produto BI, version: 3 }
    agent: { secret: AGENT_TOKEN }

    params:
      stores: []

    variables:
      CNPJ_EMPRESA: 09876543000121
      API_KEY: { secret: API_KEY_5678 }

    credentials:
      ERP:
        hostname: 10.0.8.4
        database: erp
        username: leitura
        password: { secret: ERP_5678 }

    groups:
      Representantes:
        desks: [Comercial]
        hide_apps: [Margens]
      # HorusBI ANDs a person's filters, so two stores take one list, not two groups.
      Regional Sul:
        desks: [Comercial]
        tables:
          Vendas:
            filters: { LOJA: [01, 03] }
          Metas:
            filters: { LOJA: [01, 03] }
      Auditoria:
        tables:
          Vendas:
            filters:
              DATA: { between: [2026-01-01, 2026-12-31] }
              CANAL: { ne: Interno }
            export: true
            expires: 2035-12-31

    users:
      fabio@mercadomodelo.com.br:
        name: Fábio Nunes
        groups: [Regional Sul]
      gabriela@mercadomodelo.com.br:
        name: Gabriela Rocha
        groups: [Representantes]
        tables:
          Vendas:
            filters: { REPRESENTANTE: [21, 22] }
          Metas:
            filters: { REPRESENTANTE: [21, 22] }
      helena@auditoria.example:
        name: Helena Costa
        groups: [Auditoria]
