# yaml-language-server: $schema=../manifest.schema.json
#
# A sample that fits the sandbox's template. Replace it with a customer of yours.

tenants:
  # The key is the tenant's external_id: your own id for this customer.
  "1234":
    name: Loja Exemplo (cliente 1234)
    template: { line: Produto BI }
    # A secret is read from the environment: this one from HORUS_SECRET_AGENT_TOKEN.
    agent: { secret: AGENT_TOKEN }

    params:
      stores: [12]

    variables:
      CNPJ_EMPRESA: 01234567000190
      API_KEY: { secret: API_KEY_1234 }

    credentials:
      ERP:
        hostname: 10.0.0.12
        database: erp
        username: leitura
        password: { secret: ERP_1234 }

    # Once `groups` or `users` is written it is the complete list: what it leaves out is removed.
    groups:
      Diretoria:
        desks: [Comercial, Financeiro, RH]
      Loja 12:
        desks: [Comercial]
        tables:
          Vendas:
            filters: { LOJA: 12 }
            hide_columns: [MARGEM]
          # A desk shows every row of its tables, so each of them needs its filter.
          Metas:
            filters: { LOJA: 12 }

    users:
      carla@lojaexemplo.com.br:
        name: Carla Dias
        groups: [Loja 12]
      elisa@lojaexemplo.com.br:
        name: Elisa Prado
        groups: [Diretoria]
