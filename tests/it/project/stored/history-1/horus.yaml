settings: { protect: { users: ["*@suaempresa.com.br"] } }
tenants:
  "1234":
    name: Loja Exemplo
    template: { line: Produto BI }
    agent: { secret: AGENT_TOKEN }
    variables: { CNPJ_EMPRESA: "01234567000189" }
    groups:
      Diretoria: { desks: [Comercial], functions: { suites: [bi], allow: { bi_app: [read] } } }
      Loja 12:
        desks: [Comercial]
        tables: { Vendas: { filters: { LOJA: [12] }, hide_columns: [MARGEM] } }
    users:
      ana@lojaexemplo.com.br: { groups: [Loja 12] }
      bia@lojaexemplo.com.br: { groups: [Loja 12] }
      dora@lojaexemplo.com.br: { groups: [Diretoria] }
    datamarts:
      Metas:
        tables: [Metas]
        owners: [dora@lojaexemplo.com.br]
        groups: { Loja 12: { Metas: { filters: { LOJA: [12, 13] } } } }
