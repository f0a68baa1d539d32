# yaml-language-server: $schema=../../../schema/manifest.schema.json

tenants:
  "1234":
    name: Loja Exemplo (cliente 1234)
    template: { line: Produto BI }
    agent: { secret: AGENT_TOKEN }

    params:
      stores: [02, 12]

    variables:
      CNPJ_EMPRESA: 01234567000190
      API_KEY: { secret: API_KEY_1234 }

    credentials:
      ERP:
        hostname: 10.0.0.12
        database: erp
        username: leitura
        password: { secret: ERP_1234 }

    groups:
      Diretoria:
        desks: [Comercial, Financeiro, RH]
        tables:
          Vendas: { export: true }
      Representantes:
        desks: [Comercial]
        hide_apps: [Margens]
      Loja 02:
        desks: [Comercial]
        tables:
          Vendas:
            filters: { LOJA: 02 }
            export: true
          Metas:
            filters: { LOJA: 02 }
      Loja 12:
        desks: [Comercial]
        hide_apps: [Margens]
        tables:
          Vendas:
            filters: { LOJA: 12 }
            hide_columns: [MARGEM]
          Metas:
            filters: { LOJA: 12 }

    users:
      ana.souza@lojaexemplo.com.br:
        name: Ana Souza
        groups: [Representantes]
        tables:
          Vendas:
            filters: { REPRESENTANTE: 10 }
          Metas:
            filters: { REPRESENTANTE: 10 }
      bruno@lojaexemplo.com.br:
        name: Bruno Lima
        groups: [Loja 02]
      # Carla has a desk of her own. Take her out of Loja 12 and she sees every store: try it.
      carla@lojaexemplo.com.br:
        name: Carla Dias
        groups: [Loja 12]
        desks: [Comercial]
      diego@lojaexemplo.com.br:
        name: Diego Alves
        groups: [Loja 12]
      elisa@lojaexemplo.com.br:
        name: Elisa Prado
        groups: [Diretoria]
