# yaml-language-server: $schema=../../schema/manifest.schema.json

blueprints:
  product:
    template: { line: Produto BI, version: 3 }
    params:
      stores: [12]
    credentials:
      ERP:
        hostname: 10.0.0.12
        database: erp
        username: leitura
        password: { secret: "ERP_${tenant}" }
    groups:
      Analistas:
        desks: [Comercial]
        functions:
          suites: [bi, dw]
          allow:
            bi_app: [read, update]
            bi_dashboard: [read, create, update]
          block: [dw_table]
      Loja 12:
        desks: [Comercial]
        tables:
          Vendas: { filters: { LOJA: 12 } }
          Metas: { filters: { LOJA: 12 } }

  # Version 4 brings a table, so the version and that table's filter go in together.
  version-4:
    template: { line: Produto BI, version: 4 }
    groups:
      Loja 12:
        tables:
          Devolucoes: { filters: { LOJA: 12 } }
