# yaml-language-server: $schema=../../schema/manifest.schema.json

tenants:
  "3001":
    name: Loja Exemplo (cliente 3001)
    extends: [product]
    agent: { secret: AGENT_TOKEN }
    variables:
      CNPJ_EMPRESA: 01234567000190
      API_KEY: { secret: API_KEY_3001 }
    users:
      ana.souza@lojaexemplo.com.br: { name: Ana Souza, groups: [Analistas] }
      diego@lojaexemplo.com.br: { name: Diego Alves, groups: [Loja 12] }
      auditor@lojaexemplo.com.br: { name: Marta Reis }
    datamarts:
      Comercial:
        tables: [Vendas, Metas]
        owners: [ana.souza@lojaexemplo.com.br]
        groups:
          Analistas:
            Vendas: { hide_columns: [MARGEM], export: true }
        users:
          auditor@lojaexemplo.com.br:
            Vendas: { filters: { REGIAO: [Sul, Sudeste] } }

  # Its database is on the customer's network, so it gets an agent of its own.
  # API_KEY is left for the customer to fill in.
  "3002":
    name: Rede Modelo (cliente 3002)
    extends: [product]
    agent: dedicated
    variables:
      CNPJ_EMPRESA: 09876543000110
    users:
      paulo@redemodelo.com.br: { name: Paulo Nunes, groups: [Loja 12] }
