format: 1
settings:
  protect: { users: ["*@suaempresa.com.br"], groups: [Suporte] }
policies:
  - name: Store staff see only their store
    who: { groups: ["Loja *"] }
    table: Vendas
    require: { filter_on: [LOJA], login: ["*@${domain}"] }
blueprints:
  retail:
    template: { line: Produto BI, version: 3 }
    agent: { secret: AGENT_TOKEN }
    generate:
      - for_each: people
        where: { perfil: Gerente }
        users:
          ${each.email}: { name: "${each.nome}", groups: ["Loja ${each.loja}"] }
tenants:
  "1234":
    name: Loja Exemplo
    domain: bi.suaempresa.com.br
    extends: [retail]
    params: { domain: loja.example, people: { csv: people.csv } }
    keep: [users]
    variables:
      CNPJ_EMPRESA: 01234567000190
      API_KEY: { secret: AGENT_TOKEN }
      DB_HOST: { value: 10.0.0.5, overrides: { 852: 10.9.0.7 } }
    credentials:
      ERP: { hostname: 10.0.0.12, database: erp, password: { secret: AGENT_TOKEN } }
    groups:
      Loja 01:
        previously: [Filial 01]
        desks: [Comercial]
        hide_apps: [Margens]
        functions: { suites: [bi, dw], allow: { bi_app: [read, update] }, block: [dw_table] }
        tables:
          Vendas:
            filters: { LOJA: [01, 02], VALOR: { between: [1, 9] }, CANAL: { is_null: false } }
            hide_columns: [MARGEM]
            export: true
    users:
      ana@loja.example:
        tables: { Metas: { filters: { REPRESENTANTE: { ne: 10 } }, expires: 2999-12-31 } }
      saiu@loja.example: { deleted: true }
    datamarts:
      Comercial:
        tables: [Vendas]
        owners: [ana@loja.example]
        groups: { Loja 01: { Vendas: { filters: { REGIAO: Sul } } } }
